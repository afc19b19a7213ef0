-- th test/long/kill.lua [KILLS]
-- Kills a program that saves checkpoints without pause, and loads what it leaves.
package.path = './?.lua;' .. package.path
require 'nn'
local draw = require 'test.support.draw'
local quote = require('pl.utils').quote_arg
local shell = require 'test.support.shell'

local KILLS = tonumber(arg[1]) or 300

-- Each file holds a million copies of one number.
local FORMATS = {
   { 'torch.save(path, x)', torch.load },
   {
      'torch.safetensors.save(path, { x = x })',
      function(path) return torch.safetensors.load(path).x end,
   },
   { 'graph:save(path)', function(path) return nn.Graph.load(path)(torch.ones(1):float()) end },
}

local SAVER = [[
   require 'nn'
   local path, x = %q, torch.FloatTensor(1e6):zero()
   local graph = nn.Graph(function(one) return nn.functional.mul(one, x) end)
   graph(torch.ones(1):float())
   for version = 1, 1e4 do
      x:fill(version)
      %s
      if version == 1 then print('saved') io.flush() end
   end
]]

local function isSaving(folder)
   for name in paths.files(folder) do
      if name:find('%.tmp$') then return true end
   end
   return false
end

local interrupted = 0
for kill = 1, KILLS do
   local folder, save, load = shell.folder(), unpack(FORMATS[kill % #FORMATS + 1])
   local path = folder .. '/checkpoint'
   local saver =
      assert(io.popen('echo $$; exec ' .. quote { shell.TH, '-e', SAVER:format(path, save) }))
   local process = assert(saver:read('*l'))
   assert(saver:read('*l') == 'saved')
   -- It is stopped at random moments until one falls inside a save.
   for _ = 1, 50 do
      os.execute(
         ('kill -CONT %d; sleep %.3f; kill -STOP %d'):format(process, draw.number(0, 0.02), process)
      )
      if isSaving(folder) then break end
   end
   os.execute('kill -KILL ' .. process)
   saver:close()
   local x = load(path)
   assert(x:nElement() == 1e6 and x:min() >= 1 and x:min() == x:max(), 'the checkpoint is damaged')
   if isSaving(folder) then interrupted = interrupted + 1 end
   torch.save(path, 0)
   assert(not isSaving(folder), 'the next save has left the hidden file')
   paths.rmall(folder, 'yes')
end
print(('%d kills, %d of them during a save'):format(KILLS, interrupted))
