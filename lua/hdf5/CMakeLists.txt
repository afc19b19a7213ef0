# hdf5.native, and the server that it starts from beside it. Only the server links libhdf5.
pkg_check_modules(HDF5 QUIET IMPORTED_TARGET hdf5>=1.10.3)
if(NOT HDF5_FOUND)
  message(STATUS "Without libhdf5 (Debian: libhdf5-dev), the package hdf5 will not load")
  return()
endif()

add_library(hdf5-native MODULE client/files.c client/module.c client/server.c)
target_include_directories(hdf5-native PRIVATE .)
target_link_libraries(hdf5-native PRIVATE TH LuaJIT::Headers Threads::Threads)
# It closes the files that are left open as the process exits, after LuaJIT has unloaded modules.
target_link_options(hdf5-native PRIVATE LINKER:-z,nodelete)
set_target_properties(hdf5-native PROPERTIES PREFIX "" OUTPUT_NAME native
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../torch)

file(GLOB sources CONFIGURE_DEPENDS server/*.c)
add_executable(hdf5-server ${sources})
target_include_directories(hdf5-server PRIVATE . ${PROJECT_SOURCE_DIR}/TH/include)
target_link_libraries(hdf5-server PRIVATE PkgConfig::HDF5 m)

get_filename_component(modules ${MOONFLOW_NATIVE_DIR} DIRECTORY)
set_target_properties(hdf5-native hdf5-server PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${modules}/hdf5
                                                         RUNTIME_OUTPUT_DIRECTORY ${modules}/hdf5)
install(TARGETS hdf5-native hdf5-server DESTINATION ${MOONFLOW_INSTALL_NATIVE}/hdf5
        COMPONENT runtime)
