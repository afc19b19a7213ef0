# libTHProto, which is loaded on demand. Without what it needs, the rest is built all the same.
pkg_check_modules(Protobuf QUIET IMPORTED_TARGET protobuf>=3.12)
# The parser of .proto text is in libprotobuf, but Debian packages its header apart.
find_file(PROTOBUF_IMPORTER google/protobuf/compiler/importer.h PATHS ${Protobuf_INCLUDEDIR}
          NO_DEFAULT_PATH)
if(NOT Protobuf_FOUND OR NOT PROTOBUF_IMPORTER)
  message(STATUS "Without protobuf (Debian: libprotobuf-dev and libprotoc-dev), "
                 "there is no ONNX, TensorBoard or Caffe")
  return()
endif()
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE) # so that one which is installed later is found
  message(STATUS "Without a C++ compiler (Debian: g++), there is no ONNX, TensorBoard or Caffe")
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

add_declarations(THProto.h)

add_library(THProto MODULE parse.cpp fields.cpp write.cpp ${declarations})
target_include_directories(THProto PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(THProto PRIVATE PkgConfig::Protobuf)
# libprotobuf cannot be unloaded, and finalisers may call this library as LuaJIT closes.
target_link_options(THProto PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
set_target_properties(THProto PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR})
install(TARGETS THProto LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)
