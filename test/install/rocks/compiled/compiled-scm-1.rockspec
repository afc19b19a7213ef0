-- In the manner of the rocks that were written for Torch7.
package = 'compiled'
version = 'scm-1'
source = { url = '.' }
dependencies = { 'torch >= 7.0', 'nn >= 1.0', 'optim >= 1.0.5', 'image >= 1.0.1', 'tds' }
build = {
   type = 'command',
   build_command = [[
      cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$(LUA_BINDIR)/.." \
         -DCMAKE_INSTALL_PREFIX="$(PREFIX)" && $(MAKE) -C build]],
   install_command = '$(MAKE) -C build install',
}
