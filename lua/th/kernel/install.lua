---Writes the kernelspec, which tells Jupyter how to start the kernel.
local json = require 'th.kernel.json'
local lfs = require 'lfs'
local output = require 'torch.io.output'
local paths = require 'paths'
local system = require 'paths.internal.system'
local validUtf8 = require 'torch.internal.validUtf8'

---The user's folder of Jupyter's data, as `jupyter --data-dir` has it.
local function dataFolder()
   local home = system.variable('HOME')
   local shared = system.variable('XDG_DATA_HOME') or home and home .. '/.local/share'
   return system.variable('JUPYTER_DATA_DIR')
      or shared and shared .. '/jupyter'
      or error('cannot tell where Jupyter keeps its kernels: set HOME or JUPYTER_DATA_DIR', 0)
end

local function check(ok, problem)
   if not ok then error('cannot install the kernel: ' .. problem, 0) end
end

---JSON holds only UTF-8, and Jupyter replaces a `{name}` in the command. Such a path gets a link.
local function commandFor(executable, folder)
   if validUtf8(executable) == executable and not executable:find('{') then return executable end
   os.remove(folder .. '/th')
   check(lfs.link(executable, folder .. '/th', true))
   return '{resource_dir}/th'
end

---@param executable string
---@return string folder
return function(executable)
   local folder = dataFolder() .. '/kernels/moonflow'
   check(paths.mkdir(folder))
   local spec = json.encode {
      argv = { commandFor(executable, folder), '--kernel', '{connection_file}' },
      display_name = 'Moonflow',
      language = 'lua',
      metadata = { debugger = false, supported_encryption = 'curve' },
   }
   output.replace(folder .. '/kernel.json', spec .. '\n', '--install-kernel')
   return folder
end
