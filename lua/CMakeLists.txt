file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/TH/include/TH/*)
add_declarations(${PROJECT_BINARY_DIR}/include/TH/TH.h ${headers})

# torch.native takes Lua's functions from the interpreter that loads it, and libTH from beside it.
add_library(native MODULE torch/native.c ${declarations})
target_include_directories(native PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/luajit)
target_link_libraries(native PRIVATE torch7)
# A tensor that a finaliser makes as LuaJIT closes is finalised after the modules are unloaded.
target_link_options(native PRIVATE LINKER:-z,nodelete)
set_target_properties(native PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR}
                                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

add_subdirectory(torch/internal/zip)

add_executable(th th/main.c th/signals.c)
target_compile_definitions(th PRIVATE MOONFLOW_VERSION="${PROJECT_VERSION}")
target_link_libraries(th PRIVATE LuaJIT::Library)
# Modules in C take Lua's functions from the executable.
set_target_properties(th PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                    ENABLE_EXPORTS ON)

# Links, so that an edit to a Lua file needs no rebuild.
file(GLOB packages CONFIGURE_DEPENDS */init.lua ${PROJECT_SOURCE_DIR}/nn/init.lua)
file(MAKE_DIRECTORY ${MOONFLOW_LUA_DIR})
foreach(package ${packages})
  get_filename_component(folder ${package} DIRECTORY)
  get_filename_component(name ${folder} NAME)
  file(CREATE_LINK ${folder} ${MOONFLOW_LUA_DIR}/${name} SYMBOLIC)
  install(DIRECTORY ${folder} DESTINATION ${MOONFLOW_INSTALL_LUA} COMPONENT runtime
          REGEX "\\.(c|cpp|h)$|/CMakeLists\\.txt$" EXCLUDE)
  if(EXISTS ${folder}/CMakeLists.txt)
    add_subdirectory(${folder} ${name})
  endif()
endforeach()
