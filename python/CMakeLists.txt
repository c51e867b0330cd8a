find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  src/accumulators.cpp src/arrays.cpp src/call.cpp src/groups.cpp src/histograms.cpp src/kmeans.cpp
  src/module.cpp src/run_options.cpp src/sums.cpp src/tuning.cpp)
target_link_libraries(_core PRIVATE warptally_objects)
# Python may already have loaded an older C++ runtime, and manylinux promises no more than that.
target_link_options(_core PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
install(TARGETS _core DESTINATION warptally COMPONENT python EXCLUDE_FROM_ALL)
