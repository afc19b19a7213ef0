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
# An installed libTH must load the very OpenBLAS that it was built with: see Dependencies.cmake.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_INSTALL_MESSAGE NEVER)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${MOONFLOW_WERROR}>:-Werror>)

# The build tree is laid out like an installed one, so that `th` finds its packages alike in both.
set(MOONFLOW_LUA_DIR ${PROJECT_BINARY_DIR}/share/lua/5.1)
set(MOONFLOW_NATIVE_DIR ${PROJECT_BINARY_DIR}/lib/lua/5.1/torch)

# Where the parts go, under the prefix. LuaRocks has folders of its own, and moves them here later.
set(MOONFLOW_INSTALL_LUA share/lua/5.1 CACHE STRING "Where the Lua packages are installed")
set(MOONFLOW_INSTALL_NATIVE lib/lua/5.1 CACHE STRING "Where the native modules are installed")
set(MOONFLOW_INSTALL_EXAMPLES share/moonflow/examples CACHE STRING "Where the examples go")
mark_as_advanced(MOONFLOW_INSTALL_LUA MOONFLOW_INSTALL_NATIVE MOONFLOW_INSTALL_EXAMPLES)

include(cmake/Dependencies.cmake)
add_subdirectory(TH)
add_subdirectory(TH/dist)
add_subdirectory(lua)
include(cmake/Install.cmake)
