rockspec_format = '3.0'
package = 'moonflow'
version = 'scm-1'

-- `luarocks make` builds the checkout. `make rocks` writes this archive and packs it as a rock.
source = { url = 'file://build/rocks/moonflow.tar.gz' }

description = {
   summary = 'A deep learning framework for LuaJIT that runs Torch7 programs',
   license = 'BSD-3-Clause',
}

supported_platforms = { 'linux' }

-- LuaRocks often runs on PUC Lua, so CMake finds LuaJIT. It also looks for the Lua libraries, since
-- LuaRocks cannot see those that the system installed.
dependencies = { 'lua == 5.1' }

-- LuaRocks' own CMake driver would compile one file at a time.
build = {
   type = 'command',
   build_command = [[
      "$(CMAKE)" -B .rock-build -DCMAKE_INSTALL_PREFIX="$(PREFIX)" \
         -DMOONFLOW_TREE="$(SCRIPTS_DIR)/.." -DMOONFLOW_INSTALL_LUA=lua \
         -DMOONFLOW_INSTALL_NATIVE=lib -DMOONFLOW_INSTALL_EXAMPLES=examples $CMAKE_FLAGS &&
      "$(CMAKE)" --build .rock-build --parallel "${JOBS:-`getconf _NPROCESSORS_ONLN`}"]],
   install_command = '"$(CMAKE)" --install .rock-build --component runtime',
   copy_directories = { 'rocks' },
}

hooks = { post_install = 'bash "$(PREFIX)/rocks/finish" "$(SCRIPTS_DIR)/.."' }

deploy = { wrap_bin_scripts = false }
