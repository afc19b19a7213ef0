# libTHTokenizer, which is loaded on demand. Without what it needs, the rest is built all the same.
pkg_check_modules(Unicode QUIET IMPORTED_TARGET libutf8proc libpcre2-8)
if(NOT Unicode_FOUND)
  message(STATUS "Without utf8proc and PCRE2 (Debian: libutf8proc-dev and libpcre2-dev), "
                 "there are no tokenizers")
  return()
endif()

add_declarations(native/THTokenizer.h)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(THTokenizer MODULE ${sources} ${declarations})
target_compile_definitions(THTokenizer PRIVATE PCRE2_CODE_UNIT_WIDTH=8)
target_include_directories(THTokenizer PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(THTokenizer PRIVATE PkgConfig::Unicode)
# Finalisers may call this library as LuaJIT closes.
target_link_options(THTokenizer PRIVATE LINKER:-z,nodelete)
set_target_properties(THTokenizer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR})
install(TARGETS THTokenizer LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)
