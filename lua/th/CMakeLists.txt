# The help reads PyTorch's names from the manual's page about them.
set(page ${PROJECT_SOURCE_DIR}/docs/from-pytorch.md)
file(MAKE_DIRECTORY ${MOONFLOW_LUA_DIR}/th-manual)
file(CREATE_LINK ${page} ${MOONFLOW_LUA_DIR}/th-manual/from-pytorch.md SYMBOLIC)
install(FILES ${page} DESTINATION ${MOONFLOW_INSTALL_LUA}/th-manual COMPONENT runtime)

# th.kernel.native, which only the Jupyter kernel loads.
pkg_check_modules(Jupyter QUIET IMPORTED_TARGET libzmq>=4.2 libsodium>=1.0.14)
if(NOT Jupyter_FOUND)
  message(STATUS "Without ZeroMQ and libsodium (Debian: libzmq3-dev and libsodium-dev), "
                 "there is no Jupyter kernel")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS kernel/native/*.c)
add_library(kernel-native MODULE ${sources})
target_link_libraries(kernel-native PRIVATE PkgConfig::Jupyter LuaJIT::Headers)
# io.stdin is one of its streams, which the C library still lists after LuaJIT has closed.
target_link_options(kernel-native PRIVATE LINKER:-z,nodelete)
get_filename_component(modules ${MOONFLOW_NATIVE_DIR} DIRECTORY)
set_target_properties(kernel-native PROPERTIES PREFIX "" OUTPUT_NAME native
                                               LIBRARY_OUTPUT_DIRECTORY ${modules}/th/kernel)
install(TARGETS kernel-native DESTINATION ${MOONFLOW_INSTALL_NATIVE}/th/kernel COMPONENT runtime)
