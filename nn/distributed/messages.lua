---Passes values from one stage of a pipeline to another: tensors, in any plain tables. A global one
---goes piece by piece, each between the two ranks that have the same place in their stages.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local global = require 'torch.distributed.internal.global'
local handles = require 'torch.internal.handles'
local layouts = require 'torch.distributed.internal.layouts'
local packing = require 'nn.graph.packing'

local distributed, ASYNC = torch.distributed, { asyncOp = true }

local messages = {}

---@return table facts
---@return torch.Tensor piece
local function describe(x)
   if layouts.placementOf(x).parameter > 0 then x = x:clone() end -- which is no longer lent
   local placement, piece = layouts.placementOf(x), global.pieceOf(x:detach())
   return {
      type = x:type(),
      isTracked = x:requiresGrad(),
      sizes = handles.sizesOf(piece),
      whole = handles.sizesOf(x),
      placement = placement.mesh > 0 and ffi.string(placement, ffi.sizeof(placement)),
   },
      piece
end

---Starts to send a value.
---@param value any
---@param peer integer
---@param works torch.distributed.Work[] gets those that have to be waited for
---@return torch.Tensor[] tracked the tensors whose gradients the peer will have, in order
function messages.send(value, peer, works)
   local tensors, skeleton = packing.flatten(value)
   if not select(2, packing.form(skeleton)) then
      TH.raise('nn.Pipeline: a stage can pass on only tensors, numbers, strings and plain tables')
   end
   local facts, pieces, tracked = {}, {}, {}
   for i, x in ipairs(tensors) do
      facts[i], pieces[i] = describe(x)
      tracked[#tracked + 1] = facts[i].isTracked and x or nil
   end
   local text = torch.CharTensor(torch.serializeToStorage { skeleton, facts })
   for _, x in ipairs { torch.LongTensor { text:nElement() }, text, unpack(pieces) } do
      table.insert(works, distributed.send(x, peer, ASYNC))
   end
   return tracked
end

local function receiveTensor(facts, peer)
   local each = handles.typeNamed[facts.type]
   local shape = arguments.shape('recv', unpack(facts.sizes))
   local x = handles.apply(TH.C.TH_empty, each.dtype, each.device(), shape)
   distributed.recv(x, peer)
   if not facts.placement then return x end
   local placement = layouts.placementOf()
   ffi.copy(placement, facts.placement, #facts.placement)
   return global.join(x, facts.whole, placement, global.ALL_AXES, true)
end

---@param peer integer
---@return any value
---@return torch.Tensor[] leaves its tensors that were tracked, as they are again
function messages.receive(peer)
   local length = torch.LongTensor(1)
   distributed.recv(length, peer)
   local text = torch.CharTensor(length[1])
   distributed.recv(text, peer)
   local skeleton, facts = unpack(torch.deserializeFromStorage(text:storage()))
   local tensors, leaves = {}, {}
   for i, each in ipairs(facts) do
      tensors[i] = receiveTensor(each, peer)
      leaves[#leaves + 1] = each.isTracked and tensors[i]:requireGrad() or nil
   end
   return packing.restore(skeleton, tensors), leaves
end

return messages
