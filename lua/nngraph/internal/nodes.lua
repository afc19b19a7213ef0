---Checking nodes, and naming them in messages.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

local nodes = {}

local root = debug.getinfo(1, 'S').source:match('^(.*)internal/')

---The innermost line of the program outside this package, as Torch7 wrote it:
---`[file]:line_function`.
---@return string
function nodes.origin()
   for level = 2, math.huge do
      local frame = debug.getinfo(level, 'Sln')
      if not frame then break end
      local isOurs = frame.source:sub(1, #root) == root or frame.source:find('/torch/[%w/]+%.lua$')
      if frame.currentline > 0 and not isOurs then
         return ('[%s]:%d_%s'):format(frame.short_src, frame.currentline, frame.name or '')
      end
   end
   return '[?]'
end

---Such as `node 'gate' (nn.Linear) declared on [model.lua]:12_build`.
---@param data nngraph.Data
---@return string
function nodes.describe(data)
   local notes = data.annotations or {}
   return 'node'
      .. (notes.name and (" '%s'"):format(notes.name) or '')
      .. (data.module and (' (%s)'):format(torch.type(data.module)) or '')
      .. (notes._debugLabel and ' declared on ' .. notes._debugLabel or '')
end

---Raises an error unless `list` holds nodes, at least one and with no gaps.
---@param list any
---@param owner string who is asking
---@param name string what the list is to them
function nodes.checkList(list, owner, name)
   if torch.type(list) ~= 'table' then
      TH.raise('%s: %s must be a list of nodes, not %s', owner, name, arguments.describe(list))
   end
   for i = 1, math.max(table.maxn(list), 1) do
      local item = list[i]
      if item == nil then
         TH.raise('%s: %s[%d] is nil (typo / bad index?)', owner, name, i)
      elseif torch.isTypeOf(item, 'nn.Module') then
         local advice = '%s: %s[%d] is an nn.Module, not a node: call it, as in %s(...)()'
         TH.raise(advice, owner, name, i, torch.type(item))
      elseif not torch.isTypeOf(item, 'nngraph.Node') then
         TH.raise('%s: %s[%d] is %s, not a node', owner, name, i, arguments.describe(item))
      end
   end
end

return nodes
