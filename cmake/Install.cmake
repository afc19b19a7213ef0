# What `cmake --install` lays down. The component `runtime` is all that a rock holds, and
# `development` is for programs in C. Nothing records the prefix, so an installation may be moved.
include(CMakePackageConfigHelpers)

# libTH stays beside torch.native, where that module and the FFI look for it.
set(native ${MOONFLOW_INSTALL_NATIVE}/torch)
install(TARGETS TH EXPORT Moonflow LIBRARY DESTINATION ${native} COMPONENT runtime
        INCLUDES DESTINATION include)
install(TARGETS native LIBRARY DESTINATION ${native} COMPONENT runtime)
install(TARGETS th th-opt RUNTIME DESTINATION bin COMPONENT runtime)
install(DIRECTORY examples/ DESTINATION ${MOONFLOW_INSTALL_EXAMPLES} COMPONENT runtime)

install(DIRECTORY TH/include/TH ${PROJECT_BINARY_DIR}/include/TH DESTINATION include
        COMPONENT development)
install(EXPORT Moonflow NAMESPACE Moonflow:: FILE MoonflowConfig.cmake
        DESTINATION lib/cmake/Moonflow COMPONENT development)
write_basic_package_version_file(MoonflowConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/MoonflowConfigVersion.cmake DESTINATION lib/cmake/Moonflow
        COMPONENT development)
get_target_property(libraries TH INTERFACE_LINK_LIBRARIES)
if(NOT libraries)
  set(libraries "")
endif()
configure_file(cmake/moonflow.pc.in moonflow.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/moonflow.pc DESTINATION lib/pkgconfig COMPONENT development)
install(FILES LICENSE DESTINATION share/moonflow COMPONENT development)

install(CODE "message(STATUS \"The examples are in \${CMAKE_INSTALL_PREFIX}/${MOONFLOW_INSTALL_EXAMPLES}\")"
        COMPONENT runtime)
