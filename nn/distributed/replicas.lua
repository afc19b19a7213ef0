---Keeps the copies of a module that the ranks have alike.
local TH = require 'torch.internal.TH'
local exchange = require 'torch.distributed.internal.exchange'
local parts = require 'torch.distributed.internal.parts'
local state = require 'nn.protocol.state'

local replicas = {}

local function appendFields(list, module, names)
   for _, name in ipairs(names) do
      if torch.isTensor(module[name]) then table.insert(list, module[name]:detach()) end
   end
   return list
end

local function buffersOf(module)
   local list = state.buffers(module)
   for i, x in ipairs(list) do
      list[i] = x:detach()
   end
   return list
end

---A line for each module, and for each parameter, since a module may list ones of its own choice.
local function outline(module)
   local lines = {}
   for i, each in ipairs(module:listModules()) do
      local own = appendFields(appendFields({}, each, each.parameterNames), each, each.bufferNames)
      for k, x in ipairs(own) do
         own[k] = parts.describe(x)
      end
      local held = #own > 0 and ' with ' .. table.concat(own, ', ') or ''
      lines[i] = ('module %d, %s%s'):format(i, torch.type(each), held)
   end
   for i, x in ipairs(module:parameters() or {}) do
      table.insert(lines, ('parameter %d, %s'):format(i, parts.describe(x)))
   end
   return table.concat(lines, '\n') .. '\nnothing more'
end

---Checks that every rank has the same model.
---@param module nn.Module
---@param name string to blame in an error
function replicas.checkAlike(module, name)
   local outlines =
      exchange.gatherTexts(outline(module), 'the comparison of the models for ' .. name)
   for rank, other in ipairs(outlines) do
      local theirLines = other:gmatch('[^\n]+')
      for line in outlines[1]:gmatch('[^\n]+') do
         local theirs = theirLines()
         if theirs ~= line then
            local message = '%s: the models differ: rank 0 has %s, where rank %d has %s'
            TH.raise(message, name, line, rank - 1, theirs)
         end
      end
   end
end

---Does that, and gives all ranks the parameters and buffers of rank 0.
---@param module nn.Module
---@param name string to blame in an error
function replicas.align(module, name)
   replicas.checkAlike(module, name)
   local tensors = buffersOf(module)
   for _, x in ipairs(module:parameters() or {}) do
      table.insert(tensors, x:detach())
   end
   exchange.waitAll(exchange.broadcastAll(tensors, 0, 'the model'))
end

---Gives every rank the buffers of rank 0. One that has those values already is not written, since a
---tape may have saved it.
---@param module nn.Module
function replicas.alignBuffers(module)
   local own, copies = buffersOf(module), {}
   for i, x in ipairs(own) do
      copies[i] = x:clone()
   end
   exchange.waitAll(exchange.broadcastAll(copies, 0, "the model's buffers"))
   for i, x in ipairs(own) do
      if not x:equal(copies[i]) then x:copy(copies[i]) end
   end
end

return replicas
