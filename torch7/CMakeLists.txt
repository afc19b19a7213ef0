# Torch7's interface for rocks: libtorch7, its headers, and what find_package(Torch) reads. They lie
# among the native modules, as those are all that LuaRocks deploys besides Lua files and programs.
set(kit ${MOONFLOW_NATIVE_DIR}/torch7)

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
     include/*.h include/*.def cmake/*.cmake)
foreach(file ${sources})
  configure_file(${file} ${kit}/${file} COPYONLY)
endforeach()

# Torch7 had a header for each of these subjects.
foreach(subject Allocator Atomic Blas LogAdd Math Random Storage Tensor TensorDimApply TensorMacros
        Vector)
  file(CONFIGURE OUTPUT ${kit}/include/TH/TH${subject}.h CONTENT "#include \"TH.h\"\n")
endforeach()

# For each element type: real, accreal and THInf.
set(Byte "unsigned char" long UCHAR_MAX)
set(Char char long CHAR_MAX)
set(Short short long SHRT_MAX)
set(Int int long INT_MAX)
set(Long long long LONG_MAX)
set(Float float double FLT_MAX)
set(Double double double DBL_MAX)

function(add_generator name)
  list(JOIN ARGN " " types)
  foreach(type ${ARGN})
    string(TOUPPER TH_REAL_IS_${type} flag)
    set(macros Real real accreal THInf ${flag})
    set(values ${type} ${${type}} 1)
    foreach(macro value IN ZIP_LISTS macros values)
      string(APPEND passes "\n#define ${macro} ${value}")
    endforeach()
    list(TRANSFORM macros PREPEND "\n#undef ")
    string(APPEND passes "\n#include TH_GENERIC_FILE" ${macros} "\n")
  endforeach()
  configure_file(include/TH/THGenerate.h.in ${kit}/include/TH/THGenerate${name}.h @ONLY)
endfunction()

set(integers Byte Char Short Int Long)
add_generator(IntTypes ${integers})
add_generator(FloatTypes Float Double)
add_generator(AllTypes Float Double ${integers})
foreach(type Float Double ${integers})
  add_generator(${type}Type ${type})
endforeach()

# It takes Lua's functions from the interpreter that loads it.
add_library(torch7 SHARED errors.c functions.c handle.c luaT.c)
target_include_directories(torch7 PUBLIC . PRIVATE ${PROJECT_BINARY_DIR}/include ${kit}/include/TH)
target_compile_options(torch7 PRIVATE -fno-strict-aliasing)
target_link_libraries(torch7 PUBLIC TH LuaJIT::Headers PRIVATE PkgConfig::OpenBLAS Threads::Threads m)
target_link_options(torch7 PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
set_target_properties(torch7 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MOONFLOW_NATIVE_DIR}
                                        INSTALL_RPATH $ORIGIN)

# Rocks found LuaJIT's headers among Torch7's.
set(headers lua.h lua.hpp lauxlib.h lualib.h luaconf.h luajit.h)
add_dependencies(torch7 luajit)
add_custom_command(TARGET torch7 POST_BUILD WORKING_DIRECTORY ${LUAJIT_TREE}/src
                   COMMAND ${CMAKE_COMMAND} -E copy_if_different ${headers} ${kit}/include)

install(TARGETS torch7 LIBRARY DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)
install(DIRECTORY ${kit} DESTINATION ${MOONFLOW_INSTALL_NATIVE}/torch COMPONENT runtime)

# find_package looks in share/cmake/torch. In a tree of LuaRocks, rocks/finish fills that.
file(COPY cmake/signpost/ DESTINATION ${PROJECT_BINARY_DIR}/share/cmake/torch)
install(DIRECTORY cmake/signpost/ DESTINATION share/cmake/torch COMPONENT development)
