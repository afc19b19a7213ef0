cmake_minimum_required(VERSION 3.18)
project(Moonflow VERSION 0.1.0 LANGUAGES C)

option(MOONFLOW_WERROR "Treat compiler warnings as errors" OFF)
option(MOONFLOW_LTO "Optimise across files when linking" ON)
set(MOONFLOW_ISAS "avx2;avx512" CACHE STRING "Instruction sets to build for on x86-64, besides baseline")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE -O2)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${MOONFLOW_WERROR}>:-Werror>)

# The build tree is laid out like an installed one, so that `th` finds its packages alike in both.
set(MOONFLOW_LUA_DIR ${PROJECT_BINARY_DIR}/share/lua/5.1)
set(MOONFLOW_NATIVE_DIR ${PROJECT_BINARY_DIR}/lib/lua/5.1/torch)

find_package(PkgConfig REQUIRED)

add_subdirectory(TH)
add_subdirectory(lua)
