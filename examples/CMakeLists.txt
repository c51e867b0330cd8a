# Also builds on its own, against an installed warptally: cmake -S examples -B build/examples
cmake_minimum_required(VERSION 3.25)
project(warptally_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(warptally REQUIRED)
  enable_testing()
endif()

add_executable(million_points million_points.cpp)
target_link_libraries(million_points PRIVATE warptally::warptally)
add_test(NAME million_points COMMAND million_points)
