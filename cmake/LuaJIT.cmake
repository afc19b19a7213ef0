# The LuaJIT inside `th`. Torch7's had LUAJIT_ENABLE_LUA52COMPAT, which programs rely on and no
# packaged one has, so it is built here. Defines the targets LuaJIT::Headers and LuaJIT::Library,
# and leaves a plain interpreter, for the specs, as luajit/src/luajit.
set(MOONFLOW_LUAJIT_SOURCE ${PROJECT_SOURCE_DIR}/.toolchain/luajit CACHE PATH
    "The source of LuaJIT 2.1, which is fetched if this folder does not exist")

if(NOT EXISTS ${MOONFLOW_LUAJIT_SOURCE})
  message(STATUS "Fetching LuaJIT's source into ${MOONFLOW_LUAJIT_SOURCE}")
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/fetch-luajit ${MOONFLOW_LUAJIT_SOURCE}
                  OUTPUT_VARIABLE log ERROR_VARIABLE log)
endif()
if(NOT EXISTS ${MOONFLOW_LUAJIT_SOURCE}/src/luajit.c)
  message(FATAL_ERROR "LuaJIT's source is not in ${MOONFLOW_LUAJIT_SOURCE}. Fetching it takes a "
                      "network, and dpkg-dev where there is apt or else git. Without them, name a "
                      "copy with -DMOONFLOW_LUAJIT_SOURCE=FOLDER.\n${log}")
endif()

# LuaJIT builds only inside its own tree.
set(LUAJIT_TREE ${PROJECT_BINARY_DIR}/luajit)
file(COPY ${MOONFLOW_LUAJIT_SOURCE}/ DESTINATION ${LUAJIT_TREE}
     REGEX "/(luaconf\\.h|lj_str\\.c|\\.pc|debian)$|\\.[oa]$" EXCLUDE)

# th looks for modules wherever the system's luajit does.
file(READ ${MOONFLOW_LUAJIT_SOURCE}/src/luaconf.h settings)
foreach(kind PATH CPATH)
  string(TOLOWER ${kind} field)
  execute_process(COMMAND ${LUAJIT} -E -e "io.write(('%q'):format(package.${field}))"
                  OUTPUT_VARIABLE folders)
  string(APPEND settings "#undef LUA_${kind}_DEFAULT\n#define LUA_${kind}_DEFAULT ${folders}\n")
endforeach()
file(CONFIGURE OUTPUT ${LUAJIT_TREE}/src/luaconf.h CONTENT "@settings@" @ONLY)

# In Torch7, `pairs` took string keys in one order in every process, and programs count on that to
# repeat a run or to match up saved parameters. LuaJIT now draws a number for each string, so here
# that is a hash of its bytes again. The quick hash reads all of them only up to 12.
file(READ ${MOONFLOW_LUAJIT_SOURCE}/src/lj_str.c strings)
set(order "s->sid = len <= 12 ? hash_sparse(0, str, len) : hash_dense(0, len, str, len);")
string(REPLACE "s->reserved = 0;" "${order} s->reserved = 0;" patched "${strings}")
if(patched STREQUAL strings)
  message(FATAL_ERROR "${MOONFLOW_LUAJIT_SOURCE} is not a LuaJIT 2.1 from 2020 or later")
endif()
file(CONFIGURE OUTPUT ${LUAJIT_TREE}/src/lj_str.c CONTENT "@patched@" @ONLY)

# The modules jit.* fit one version of LuaJIT, so they lie where only th looks.
set(library ${LUAJIT_TREE}/src/libluajit.a)
set(modules ${MOONFLOW_LUA_DIR}/th-luajit)
find_program(GNU_MAKE NAMES gmake make REQUIRED)
add_custom_command(
  OUTPUT ${library}
  COMMAND ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS --unset=CFLAGS --unset=LDFLAGS
          ${GNU_MAKE} --silent --directory=${LUAJIT_TREE}/src amalg E=@: BUILDMODE=static
          "CC=${CMAKE_C_COMPILER_LAUNCHER} ${CMAKE_C_COMPILER}" CCWARN=-w CCDEBUG=
          XCFLAGS=-DLUAJIT_ENABLE_LUA52COMPAT
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${LUAJIT_TREE}/src/jit ${modules}/jit
  DEPENDS ${LUAJIT_TREE}/src/luaconf.h ${LUAJIT_TREE}/src/lj_str.c
  COMMENT "Building LuaJIT"
  VERBATIM)
add_custom_target(luajit DEPENDS ${library})
install(DIRECTORY ${modules} DESTINATION ${MOONFLOW_INSTALL_LUA} COMPONENT runtime
        FILES_MATCHING PATTERN *.lua)

add_library(LuaJIT::Headers INTERFACE IMPORTED)
target_include_directories(LuaJIT::Headers INTERFACE ${LUAJIT_TREE}/src)

add_library(LuaJIT::Library STATIC IMPORTED)
set_target_properties(LuaJIT::Library PROPERTIES IMPORTED_LOCATION ${library})
target_link_libraries(LuaJIT::Library INTERFACE LuaJIT::Headers m ${CMAKE_DL_LIBS})
add_dependencies(LuaJIT::Library luajit)
