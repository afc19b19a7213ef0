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

# LuaJIT builds only inside its own tree, so that is copied. A link's copy would be the link.
set(LUAJIT_TREE ${PROJECT_BINARY_DIR}/luajit)
file(REAL_PATH ${MOONFLOW_LUAJIT_SOURCE} source)
file(COPY ${source}/ DESTINATION ${LUAJIT_TREE}
     REGEX "/(luaconf\\.h|lj_str\\.c|lj_gc\\.c|lj_obj\\.h|lib_base\\.c|\\.pc|debian)$|\\.[oa]$" EXCLUDE)

# th looks for modules wherever the system's luajit does.
file(READ ${MOONFLOW_LUAJIT_SOURCE}/src/luaconf.h settings)
foreach(kind PATH CPATH)
  string(TOLOWER ${kind} field)
  execute_process(COMMAND ${LUAJIT} -E -e "io.write(('%q'):format(package.${field}))"
                  OUTPUT_VARIABLE folders)
  string(APPEND settings "#undef LUA_${kind}_DEFAULT\n#define LUA_${kind}_DEFAULT ${folders}\n")
endforeach()
file(CONFIGURE OUTPUT ${LUAJIT_TREE}/src/luaconf.h CONTENT "@settings@" @ONLY)

# amend(FILE ANCHOR CODE ...) puts each CODE before its ANCHOR, in the copy of a file.
function(amend name)
  file(READ ${MOONFLOW_LUAJIT_SOURCE}/src/${name} text)
  math(EXPR last "${ARGC} - 1")
  foreach(anchor RANGE 1 ${last} 2)
    math(EXPR code "${anchor} + 1")
    string(FIND "${text}" "${ARGV${anchor}}" position)
    if(position EQUAL -1)
      message(FATAL_ERROR "${MOONFLOW_LUAJIT_SOURCE} is not a LuaJIT 2.1 from 2020 or later")
    endif()
    string(REPLACE "${ARGV${anchor}}" "${ARGV${code}} ${ARGV${anchor}}" text "${text}")
  endforeach()
  file(CONFIGURE OUTPUT ${LUAJIT_TREE}/src/${name} CONTENT "@text@" @ONLY)
endfunction()

# In Torch7, `pairs` took string keys in one order in every process, and programs count on that to
# repeat a run or to match up saved parameters. LuaJIT now draws a number for each string, so here
# that is a hash of its bytes again. The quick hash reads all of them only up to 12.
amend(lj_str.c "s->reserved = 0;"
      "s->sid = len <= 12 ? hash_sparse(0, str, len) : hash_dense(0, len, str, len);")

# A `pairs` loop has opcodes of its own until it meets another iterator, and what was compiled before
# then can skip keys (github.com/LuaJIT/LuaJIT/issues/827, 1510). So a loop that meets a __pairs gives
# them up at once, and all traces are dropped.
amend(lib_base.c "static int ffh_pairs(" [[
#include "lj_trace.h"
static void generalise(lua_State *L) {
  BCIns *start = frame_islua(L->base - 1) ? (BCIns *)frame_pc(L->base - 1) : NULL;
  if (!start || bc_op(*start) != BC_ISNEXT) return;
  lj_trace_abort(G(L));
  if (lj_trace_flushall(L) != 0) return;
  setbc_op(start + 1 + bc_j(*start), BC_ITERC);
  setbc_op(start, BC_JMP);
}]]
  "copyTV(L, L->base-1-LJ_FR2, mo);" "generalise(L);")

# The collector also finds the tensors that have just died, without going over the whole heap.
set(young ${PROJECT_SOURCE_DIR}/luajit/young)
amend(lj_obj.h "} global_State;" "struct Young *young;")
amend(lj_gc.c
  "/* -- Mark phase" "static void young_reset(global_State *), young_markUpvalues(global_State *),
                                  young_free(global_State *);"
  "g->gc.state = GCSpropagate;" "young_reset(g);"
  "gc_mark_uv(g);" "young_markUpvalues(g);"
  "g->gc.currentwhite = LJ_GC_WHITES | LJ_GC_SFIXED;" "young_free(g);"
  "/* -- Write barriers" "#include \"${young}.c\"\n"
  "gc_mark(g, gcV(tv));\n  else" "young_rememberUpvalue(g, tv) ? (void)0 :")

# The modules jit.* fit one version of LuaJIT, so they lie where only th looks.
set(library ${LUAJIT_TREE}/src/libluajit.a)
set(modules ${MOONFLOW_LUA_DIR}/th-luajit)
find_program(GNU_MAKE NAMES gmake make REQUIRED)
add_custom_command(
  OUTPUT ${library}
  COMMAND ${CMAKE_COMMAND} -E rm -f ${LUAJIT_TREE}/src/ljamalg.o
  COMMAND ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS --unset=CFLAGS --unset=LDFLAGS
          ${GNU_MAKE} --silent --directory=${LUAJIT_TREE}/src amalg E=@: BUILDMODE=static
          "CC=${CMAKE_C_COMPILER_LAUNCHER} ${CMAKE_C_COMPILER}" CCWARN=-w CCDEBUG=
          "XCFLAGS=-DLUAJIT_ENABLE_LUA52COMPAT -I."
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${LUAJIT_TREE}/src/jit ${modules}/jit
  DEPENDS ${LUAJIT_TREE}/src/luaconf.h ${LUAJIT_TREE}/src/lj_str.c ${LUAJIT_TREE}/src/lib_base.c
          ${LUAJIT_TREE}/src/lj_gc.c ${young}.c ${young}.h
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
