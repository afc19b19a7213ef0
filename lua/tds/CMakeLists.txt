add_declarations(tds.h)

add_library(tds SHARED hash.c object.c vec.c ${declarations})
target_include_directories(tds PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tds PRIVATE torch7 Threads::Threads)
# A container may outlive the Lua state that made it.
target_link_options(tds PRIVATE LINKER:-z,nodelete)
set_target_properties(tds PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR}
                                     INSTALL_RPATH $ORIGIN)
install(TARGETS tds LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)
