# Also builds on its own, against an installed warptally: cmake -S examples -B build/examples
cmake_minimum_required(VERSION 3.25)
project(warptally_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(warptally REQUIRED)
  enable_testing()
endif()

foreach(example count_a_million million_points weighted_pixels)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE warptally::warptally)
  add_test(NAME ${example} COMMAND ${example})
endforeach()
