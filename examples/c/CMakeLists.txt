# Builds against an installed Moonflow: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.18)
project(Linear LANGUAGES C)

find_package(Moonflow 0.1 REQUIRED)

add_executable(linear linear.c)
target_link_libraries(linear PRIVATE Moonflow::TH)

add_executable(run-graph run-graph.c)
target_link_libraries(run-graph PRIVATE Moonflow::TH)
