# Sets highway_include to a folder with Highway's headers. Its compiled library is not needed.
#
# In order: an installed Highway, the pinned source, and conda-forge's package for machines that
# cannot reach GitHub.

set(highway_version 1.4.0)
set(highway_commit 2607d3b5b0113992fe84d3848859eae13b3b52c1)

find_package(hwy ${highway_version} CONFIG QUIET)
if(hwy_FOUND)
  get_target_property(highway_include hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)
  return()
endif()

set(highway_root ${PROJECT_BINARY_DIR}/highway)
set(from_source ${highway_root}/highway-${highway_commit})
set(from_conda ${highway_root}/conda/include)

if(NOT EXISTS ${from_source}/hwy/highway.h AND NOT EXISTS ${from_conda}/hwy/highway.h)
  file(DOWNLOAD https://github.com/google/highway/archive/${highway_commit}.tar.gz
       ${highway_root}/source.tar.gz TLS_VERIFY ON INACTIVITY_TIMEOUT 20 STATUS download_status)
  find_program(WARPTALLY_CONDA NAMES micromamba mamba conda)
  if(download_status MATCHES "^0;")
    file(ARCHIVE_EXTRACT INPUT ${highway_root}/source.tar.gz DESTINATION ${highway_root})
  elseif(WARPTALLY_CONDA)
    execute_process(COMMAND ${WARPTALLY_CONDA} create --yes --quiet --no-deps --override-channels
                            --channel conda-forge --prefix ${highway_root}/conda
                            libhwy=${highway_version})
  endif()
endif()

if(EXISTS ${from_source}/hwy/highway.h)
  set(highway_include ${from_source})
elseif(EXISTS ${from_conda}/hwy/highway.h)
  set(highway_include ${from_conda})
else()
  message(FATAL_ERROR "Highway ${highway_version} could not be downloaded (${download_status}). "
                      "Install it and add it to CMAKE_PREFIX_PATH, or put micromamba on the PATH.")
endif()
