set(PACKAGE_VERSION 7.0)
set(PACKAGE_VERSION_COMPATIBLE TRUE)

# The search goes on if Moonflow has been removed from here, or if the rock that is being built
# goes to another tree that has its own.
set(mark lib/lua/5.1/torch/torch7)
get_filename_component(here "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
string(REGEX REPLACE "/lib[^/]*/luarocks/rocks.*" "" there "${CMAKE_INSTALL_PREFIX}")
get_filename_component(there "${there}" REALPATH)
if(NOT EXISTS "${here}/${mark}/cmake/TorchRock.cmake" OR
   (CMAKE_INSTALL_PREFIX MATCHES "/luarocks/rocks" AND EXISTS "${there}/${mark}/cmake/TorchRock.cmake"
    AND NOT there STREQUAL here))
  set(PACKAGE_VERSION_UNSUITABLE TRUE)
endif()
