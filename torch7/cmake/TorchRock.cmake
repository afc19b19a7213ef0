# What find_package(Torch) gives a rock that was written for Torch7: the variables Torch_INSTALL_*,
# the libraries TH and luaT, and ADD_TORCH_PACKAGE. It must suit any policy that the rock has set.

# LuaRocks names the rock's own folder as the prefix, and later moves its lua and lib to the tree.
if(NOT DEFINED Torch_INSTALL_LUA_PATH_SUBDIR)
  get_filename_component(Torch_ROCK "${CMAKE_INSTALL_PREFIX}" ABSOLUTE BASE_DIR "${CMAKE_BINARY_DIR}")
  get_filename_component(Torch_REAL_ROCK "${Torch_ROCK}" REALPATH)
  if(Torch_REAL_ROCK STREQUAL Torch_INSTALL_PREFIX OR Torch_ROCK STREQUAL "/usr/local")
    set(Torch_INSTALL_LUA_PATH_SUBDIR share/lua/5.1)
    set(Torch_INSTALL_LUA_CPATH_SUBDIR lib/lua/5.1)
  else()
    file(RELATIVE_PATH Torch_INSTALL_LUA_PATH_SUBDIR "${Torch_INSTALL_PREFIX}" "${Torch_ROCK}/lua")
    file(RELATIVE_PATH Torch_INSTALL_LUA_CPATH_SUBDIR "${Torch_INSTALL_PREFIX}" "${Torch_ROCK}/lib")
  endif()
endif()
set(CMAKE_INSTALL_PREFIX "${Torch_INSTALL_PREFIX}")

set(Torch_INSTALL_BIN_SUBDIR bin)
set(Torch_INSTALL_LIB_SUBDIR lib)
set(Torch_INSTALL_SHARE_SUBDIR share)
set(Torch_INSTALL_MAN_SUBDIR share/man)
set(Torch_INSTALL_CMAKE_SUBDIR share/cmake/torch)
set(Torch_INSTALL_INCLUDE_SUBDIR lib/lua/5.1/torch/torch7/include)
foreach(Torch_PART BIN LIB SHARE MAN CMAKE INCLUDE LUA_PATH LUA_CPATH)
  set(Torch_INSTALL_${Torch_PART} "${Torch_INSTALL_PREFIX}/${Torch_INSTALL_${Torch_PART}_SUBDIR}")
endforeach()
set(Torch_LUA_INCLUDE_DIR "${Torch_INSTALL_INCLUDE}")

foreach(Torch_PART TH luaT)
  if(NOT TARGET ${Torch_PART})
    add_library(${Torch_PART} SHARED IMPORTED)
    set_target_properties(${Torch_PART} PROPERTIES IMPORTED_SONAME libtorch7.so
      IMPORTED_LOCATION "${Torch_INSTALL_PREFIX}/lib/lua/5.1/torch/libtorch7.so")
  endif()
endforeach()
# Lua's functions come from the interpreter, so a rock that asks for its library gets none.
foreach(Torch_PART lua luajit)
  if(NOT TARGET ${Torch_PART})
    add_library(${Torch_PART} INTERFACE IMPORTED)
  endif()
endforeach()
include_directories("${Torch_INSTALL_INCLUDE}" "${Torch_INSTALL_INCLUDE}/TH")
link_directories("${Torch_INSTALL_LIB}")
list(APPEND CMAKE_INSTALL_RPATH "${Torch_INSTALL_LIB}" "${Torch_INSTALL_PREFIX}/lib/lua/5.1")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH TRUE)
# For a rock that turns run paths off, and counts on the LD_LIBRARY_PATH that Torch7 had users set.
string(APPEND CMAKE_MODULE_LINKER_FLAGS " \"-Wl,-rpath,${Torch_INSTALL_LIB}\"")

# A rock that finds CUDA goes on to build against Torch7's THC, which has no stand-in.
set(CMAKE_DISABLE_FIND_PACKAGE_CUDA TRUE)
set(CUDA_FOUND FALSE)

macro(ADD_TORCH_LIBRARY name kind sources)
  add_library(${name} ${kind} ${sources})
endmacro()

# The C sources, if any, become the module libNAME, and the Lua files go to the folder NAME.
macro(ADD_TORCH_PACKAGE name sources scripts)
  include_directories("${CMAKE_CURRENT_SOURCE_DIR}")
  if(NOT "x${sources}" STREQUAL "x")
    add_library(${name} MODULE ${sources})
    if(BUILD_STATIC) # Rocks set properties of this target, but nothing uses it.
      add_library(${name}_static STATIC EXCLUDE_FROM_ALL ${sources})
    endif()
    install(TARGETS ${name} LIBRARY DESTINATION "${Torch_INSTALL_LUA_CPATH_SUBDIR}")
  endif()
  if(NOT "x${scripts}" STREQUAL "x")
    install(FILES ${scripts} DESTINATION "${Torch_INSTALL_LUA_PATH_SUBDIR}/${name}")
  endif()
endmacro()

if(NOT Torch_FIND_QUIETLY)
  message(STATUS "Found Moonflow, for Torch7, in ${Torch_INSTALL_PREFIX}")
endif()
