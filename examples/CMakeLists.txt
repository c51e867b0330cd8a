# Also builds on its own, against an installed warptally: cmake -S examples -B build/examples
cmake_minimum_required(VERSION 3.25)
project(warptally_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(warptally REQUIRED)
  enable_testing()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
    set(WARPTALLY_CUDA ON)
  endif()
endif()

foreach(example count_a_million dna_sequences million_points sixty_four_bins weighted_pixels)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE warptally::warptally)
  add_test(NAME ${example} COMMAND ${example})
endforeach()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(MPI_FOUND AND NOT WARPTALLY_SANITIZE)  # Open MPI's own leaks would be reported
  add_executable(four_ranks four_ranks.cpp)
  target_link_libraries(four_ranks PRIVATE warptally::warptally MPI::MPI_CXX)
  add_test(NAME four_ranks COMMAND ${MPIEXEC_EXECUTABLE} -n 4 $<TARGET_FILE:four_ranks>)
  file(STRINGS ../tests/open-mpi.env on_one_machine)
  set_tests_properties(four_ranks PROPERTIES ENVIRONMENT "${on_one_machine}")
endif()

if(WARPTALLY_CUDA)
  add_executable(own_kernel own_kernel.cu)
  target_link_libraries(own_kernel PRIVATE warptally::device)
  # Its atomicAdd of doubles needs sm_60, and CUDA 12 compiles for sm_52 by default.
  list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^5[0-9]" "60")
  set_target_properties(own_kernel PROPERTIES
    CUDA_STANDARD 17 CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
  add_test(NAME own_kernel COMMAND own_kernel)
  set_tests_properties(own_kernel PROPERTIES SKIP_RETURN_CODE 77)
endif()
