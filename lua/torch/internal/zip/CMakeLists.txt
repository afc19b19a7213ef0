# libTHZip, which is loaded on demand. Without what it needs, the rest is built all the same.
pkg_check_modules(Zip QUIET IMPORTED_TARGET libzip>=1.6 libdeflate)
if(NOT Zip_FOUND)
  message(STATUS "Without libzip and libdeflate (Debian: libzip-dev and libdeflate-dev), "
                 "PyTorch's files and .npz files cannot be read")
  return()
endif()

add_declarations(THZip.h)

add_library(THZip MODULE zip.c ${declarations})
target_include_directories(THZip PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(THZip PRIVATE TH PkgConfig::Zip)
# Finalisers may call this library as LuaJIT closes.
target_link_options(THZip PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
set_target_properties(THZip PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR}
                                       INSTALL_RPATH $ORIGIN)
install(TARGETS THZip LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)
