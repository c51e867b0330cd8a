if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Machine code for each generation from Turing on, and PTX that later ones can compile. Only
  # 90a has wgmma.
  find_package(CUDAToolkit 12 REQUIRED)
  set(generations 75-real 80-real 90a-real 90-virtual)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND generations 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${generations})
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)

# Older GPUs are left out of devices(). Names such as "native" carry no number.
string(REGEX MATCHALL "[0-9]+" gpu_generations "${CMAKE_CUDA_ARCHITECTURES}")
list(SORT gpu_generations COMPARE NATURAL)
list(APPEND gpu_generations 75)
list(GET gpu_generations 0 oldest_gpu)
