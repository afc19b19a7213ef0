# Finds what Moonflow needs, and names all that is missing at once, with its Debian packages.

function(report_missing what package)
  set_property(GLOBAL APPEND PROPERTY MOONFLOW_MISSING "${what}: ${package}")
  set_property(GLOBAL APPEND PROPERTY MOONFLOW_MISSING_PACKAGES ${package})
endfunction()

# Defines the target PkgConfig::NAME.
function(need_library name module package)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  if(NOT ${name}_FOUND)
    report_missing("the library ${module}" ${package})
  endif()
endfunction()

# A Lua library may come from the system or be a rock in the tree that Moonflow will go to.
function(need_lua module rock package)
  set(lua "${MOONFLOW_TREE}/share/lua/5.1")
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env
            "LUA_PATH=${lua}/?.lua;${lua}/?/init.lua;$ENV{LUA_PATH};;"
            "LUA_CPATH=${MOONFLOW_TREE}/lib/lua/5.1/?.so;$ENV{LUA_CPATH};;"
            ${LUAJIT} -e "require '${module}'"
    RESULT_VARIABLE status ERROR_QUIET)
  if(LUAJIT AND NOT status EQUAL 0)
    report_missing("the Lua library ${module} (or: luarocks install ${rock})" ${package})
  endif()
endfunction()

if(NOT MOONFLOW_TREE)
  set(MOONFLOW_TREE ${CMAKE_INSTALL_PREFIX})
endif()

# An optional library that is installed later is then found by the next build.
if(EXISTS /var/lib/dpkg/status)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS /var/lib/dpkg/status)
endif()

find_package(PkgConfig)
if(NOT PKG_CONFIG_FOUND)
  message(FATAL_ERROR "Moonflow needs pkg-config. On Debian or Ubuntu: apt-get install pkg-config")
endif()

find_package(Threads REQUIRED)
find_package(OpenMP QUIET)
if(NOT OpenMP_C_FOUND)
  report_missing("OpenMP, which GCC includes and Clang does not" libomp-dev)
endif()

# OpenBLAS's OpenMP build shares our threads, but Debian prefers the pthread build if it has both.
# Linking from the build's own folder also puts that folder on libTH's run path.
set(ENV{PKG_CONFIG_PATH}
    "$ENV{PKG_CONFIG_PATH}:/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp/pkgconfig")
need_library(OpenBLAS openblas libopenblas-openmp-dev)
need_library(JPEG libjpeg libjpeg-dev)
need_library(PNG libpng libpng-dev)
need_library(WebP libwebp libwebp-dev)
need_library(WebPDemux libwebpdemux libwebp-dev)
need_library(TIFF libtiff-4 libtiff-dev)
need_library(GIF libgif libgif-dev)
need_library(EXIF libexif libexif-dev)
need_library(Zlib zlib zlib1g-dev)

# Only libjpeg-turbo can decode a part of a picture. A failure is not cached, as it may be mended.
if(JPEG_FOUND)
  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES PkgConfig::JPEG)
  set(CMAKE_REQUIRED_QUIET ON)
  check_symbol_exists(jpeg_crop_scanline "stdio.h;jpeglib.h" JPEG_IS_TURBO)
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(NOT JPEG_IS_TURBO)
    unset(JPEG_IS_TURBO CACHE)
    report_missing("libjpeg-turbo, in place of libjpeg ${JPEG_VERSION}" libjpeg-dev)
  endif()
endif()

find_program(LUAJIT luajit)
if(NOT LUAJIT)
  report_missing("the program luajit" luajit)
endif()
need_lua(lfs luafilesystem lua-filesystem)
need_lua(pl.utils penlight lua-penlight)
need_lua(cjson lua-cjson lua-cjson)

find_library(SLEEF_LIBRARY sleefgnuabi)
if(NOT SLEEF_LIBRARY AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(WARNING "Without SLEEF (Debian: libsleef-dev), exp, log and the like will be slow")
endif()

get_property(missing GLOBAL PROPERTY MOONFLOW_MISSING)
if(missing)
  get_property(packages GLOBAL PROPERTY MOONFLOW_MISSING_PACKAGES)
  list(JOIN missing "\n  " missing)
  list(REMOVE_DUPLICATES packages)
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Moonflow needs these, each shown with its Debian package:\n  ${missing}\n"
                      "On Debian or Ubuntu, run:\n  apt-get install ${packages}")
endif()
