local ranks = require 'test.support.ranks'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local checkpoint = torch.distributed.checkpoint

local VERSION_1 = 'test/distributed/checkpoint-1'

describe('a sharded checkpoint', function()
   local folder
   before_each(function() folder = shell.folder() end)
   after_each(function() paths.rmall(folder, 'yes') end)

   it('of version 1, from two ranks, opens whole', function()
      local model, whole = nn.Linear(3, 4):float():requireGrad(), torch.range(1, 12):view(4, 3)
      local optimizer = optim.SGD(model)
      checkpoint.load({ model = model, optimizer = optimizer }, VERSION_1)
      assert.close(whole:float() - 0.5, model.weight:detach(), 0)
      assert.close(torch.ones(4):float(), optimizer.state[model.bias].momentumBuffer, 0)
      assert.are.equal(0.5, optimizer.paramGroups[1].momentum)
      local state = checkpoint.load({}, VERSION_1)
      assert.close({ whole:long(), whole:bfloat16() }, { state.columns, state.chunks }, 0)
      assert.are.same(
         { step = 7, best = 1 / 3, name = 'a/b', done = false, none = {}, place = 10 },
         state.progress
      )
   end)

   it('names the fault of an index that is damaged, or from a later version', function()
      os.execute(('cp %s/* %s'):format(VERSION_1, folder))
      local path = folder .. '/checkpoint.index.json'
      local text = utils.readfile(path)
      for changed, message in pairs {
         [text:sub(1, -9)] = 'is not the index of a checkpoint',
         [text:gsub('"version":1', '"version":2')] = 'has version 2',
         [text:gsub('"file":"', '"file":"../')] = 'is damaged at entry',
         [text:gsub('"crc32":%d+', '"crc32":1')] = 'is damaged: the checksum of',
         [text:gsub('"offset":%[2,0%]', '"offset":[1,0]')] = 'overlap',
      } do
         utils.writefile(path, changed)
         assert.error_matches(function() checkpoint.load({}, folder) end, message)
      end
   end)

   local withMpi = ranks.available and it or pending

   withMpi('is the old one or the new one after a kill at each step of a save', function()
      local SAVER = [[
         local x = torch.zeros(2, 3):toGlobal { sbp = torch.sbp.split(1) }
         local function save(step)
            torch.distributed.checkpoint.save({ x = x:fill(step), step = step }, %q)
         end
         save(1)
         local holder, name = %s
         local act = holder[name]
         holder[name] = function(...)
            if %s then act(...) end
            if torch.distributed.rank() == %d then os.execute('kill -9 $PPID') end
            return act(...)
         end
         save(2)
      ]]
      for _, case in ipairs {
         { 1, 'torch.safetensors, "save"', 'false', 1 },
         { 1, 'torch.safetensors, "save"', 'true', 0 },
         { 2, 'require "torch.distributed.checkpoint.index", "write"', 'true', 0 },
         { 2, 'os, "remove"', 'true', 0 },
      } do
         assert.matches(
            'signal 9',
            ranks.th(2, { '-e', SAVER:format(folder, unpack(case, 2)) }).err
         )
         local expected = { step = case[1], x = torch.Tensor(4, 3):fill(case[1]) }
         assert.close(expected, checkpoint.load({}, folder), 0)
      end
      checkpoint.save({ x = torch.ones(1) }, folder)
      assert.are.equal(2, #require('pl.dir').getfiles(folder))
   end)
end)
