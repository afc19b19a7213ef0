---The Jupyter kernel, which is two processes. The *evaluator* is the one that Jupyter starts, and
---runs the cells. Its child, the *relay*, has the sockets and reads the evaluator's output. So the
---kernel answers while a cell is busy, and can still tell of a crash.
local kernel = {}

local function requireLibraries()
   if not package.searchpath('th.kernel.native', package.cpath) then
      error(
         'this build of Moonflow has no Jupyter kernel: install ZeroMQ and libsodium '
            .. '(Debian: libzmq3-dev libsodium-dev), then build Moonflow afresh',
         0
      )
   end
   local ok, native = pcall(require, 'th.kernel.native')
   if ok then return native end
   error('cannot load ZeroMQ or libsodium (Debian: libzmq3-dev libsodium-dev): ' .. native, 0)
end

---Offers the kernel to this user's Jupyter.
---@param executable string the path of `th`
function kernel.install(executable)
   requireLibraries()
   local folder = require('th.kernel.install')(executable)
   io.write(('Jupyter now has the kernel Moonflow, in %s\n'):format(folder))
end

---Starts the relay. This comes before `torch` is loaded, of which the relay needs nothing.
---@param path string the connection file
---@param version string Moonflow's
---@return integer? status to exit with; nil in the evaluator, which goes on to `serve`
function kernel.start(path, version)
   local native, relay = requireLibraries(), require 'th.kernel.relay'
   local connection, launcher = require('th.kernel.connection')(path), relay.parentOf('self')
   local link, output = native.split()
   if not link then return nil end
   local ok = relay.run {
      connection = connection,
      version = version,
      launcher = launcher,
      link = link,
      output = output,
   }
   return ok and 0 or 1
end

---Answers requests until the kernel is shut down.
---@param start function what the command line asks for
---@return integer status
function kernel.serve(start)
   require('th.kernel.evaluator').run(start)
   return require('th.kernel.native').join() and 0 or 1
end

return kernel
