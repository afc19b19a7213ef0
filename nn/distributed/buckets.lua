---Gradients as a few long vectors, which view the gradients' own memory.
local TH = require 'torch.internal.TH'
local exchange = require 'torch.distributed.internal.exchange'
local extentOf = require 'torch.tensor.extent'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, header = TH.C, handles.header

local buckets = {}

---@class nn.distributed.Bucket
---@field vector torch.Tensor
---@field description string

---@class nn.distributed.Layout
---@field buckets nn.distributed.Bucket[] in the order in which a backward pass is likely to fill
---them
---@field bucketOf table<torch.Tensor, nn.distributed.Bucket>
---@field gradients torch.Tensor[]
---@field addresses number[]

local function addressOf(data) return tonumber(ffi.cast('uintptr_t', data)) end

-- Bringing gradients together

---Which gradients are all that views their storage, on every rank. Only those can move unnoticed.
local function findMovable(gradients)
   TH.collect()
   local movable = torch.ByteTensor(#gradients)
   for i, gradient in ipairs(gradients) do
      local holders = header(gradient).storage.references % 2 ^ 32
      movable[i] = holders == 1 and extentOf(gradient) == gradient:nElement() and 1 or 0
   end
   exchange.run {
      kind = 'ALL_REDUCE',
      description = ('the laying out of %d gradients'):format(#gradients),
      reduction = 'MINIMUM',
      output = movable,
   }
   return movable
end

local function storageView(storage, offset, size)
   return handles.adoptStorage(C.TH_newStorageView(storage, offset, size))
end

---Each keeps a storage of its own, so `getParameters` and `torch.save` see no difference.
local function moveTogether(list)
   local total, offset = 0, 0
   for _, gradient in ipairs(list) do
      total = total + gradient:nElement()
   end
   local block = list[1].new(total)
   for _, gradient in ipairs(list) do
      local storage = TH.call(storageView, header(block).storage, offset, gradient:nElement())
      gradient:set(gradient.new(storage, 1, gradient:size(), gradient:stride()):copy(gradient))
      offset = offset + gradient:nElement()
   end
   block:set()
end

local function gather(gradients)
   local movable, ofType = findMovable(gradients), {}
   for i, gradient in ipairs(gradients) do
      local kind = gradient:type() .. header(gradient).device
      ofType[kind] = ofType[kind] or {}
      if movable[i] == 1 then table.insert(ofType[kind], gradient) end
   end
   for _, list in pairs(ofType) do
      if #list > 1 then moveTogether(list) end
   end
end

-- Cutting their memory into buckets

---Where each gradient lies in the block of memory that holds it, block by block and in order.
local function spansOf(gradients)
   local spans, firstIn = {}, {}
   for i, gradient in ipairs(gradients) do
      local block = header(gradient).storage
      while block.parent ~= nil do
         block = block.parent
      end
      local key = addressOf(block)
      local start = (addressOf(C.TH_data(gradient)) - addressOf(block.data))
         / gradient:elementSize()
      firstIn[key] = firstIn[key] or i
      spans[i] = { index = i, block = block, order = firstIn[key], start = start }
      spans[i].stop = start + extentOf(gradient)
   end
   table.sort(spans, function(a, b)
      if a.order ~= b.order then return a.order < b.order end
      return a.start < b.start or a.start == b.start and a.index < b.index
   end)
   return spans
end

---The first layers' gradients come last, when nothing is left to hide their journey behind.
local FIRST_BYTES = 2 ^ 20

---Joins spans that overlap, and those that touch as long as there is room.
local function joinSpans(spans, gradients, mostBytes)
   local runs = {}
   for _, span in ipairs(spans) do
      local run, size = runs[#runs], gradients[span.index]:elementSize()
      local room = (#runs == 1 and math.min(FIRST_BYTES, mostBytes) or mostBytes) / size
      local touches = run and run.order == span.order and span.start <= run.stop
      if not (touches and (span.start < run.stop or span.stop - run.start <= room)) then
         run = { block = span.block, order = span.order, start = span.start, stop = span.stop }
         table.insert(runs, run)
      end
      run.stop, run.least =
         math.max(run.stop, span.stop), math.min(run.least or math.huge, span.index)
      table.insert(run, span.index)
   end
   table.sort(runs, function(a, b) return a.least > b.least end)
   return runs
end

local function storageOf(block)
   C.TH_retainStorage(block)
   return handles.adoptStorage(block)
end

---Makes buckets of gradients that are not empty. Every rank calls it together.
---@param gradients torch.Tensor[] each once, from the first layer's to the last
---@param mostBytes number in a bucket, unless one gradient has more
---@return nn.distributed.Layout
function buckets.lay(gradients, mostBytes)
   if #gradients > 0 then gather(gradients) end
   local layout = { buckets = {}, bucketOf = {}, gradients = gradients, addresses = {} }
   for b, run in ipairs(joinSpans(spansOf(gradients), gradients, mostBytes)) do
      local count, like = run.stop - run.start, gradients[run.least]
      local text = 'the averaging of %d gradients from number %d on, as a %d %s'
      layout.buckets[b] = {
         vector = like.new(TH.call(storageOf, run.block), run.start + 1, count),
         description = text:format(#run, run.least, count, like:type()),
      }
      for _, i in ipairs(run) do
         layout.bucketOf[gradients[i]] = layout.buckets[b]
         layout.addresses[i] = addressOf(C.TH_data(gradients[i]))
      end
   end
   return layout
end

---Whether these are the gradients of the layout, and none has been moved since.
---@param layout nn.distributed.Layout
---@param gradients torch.Tensor[]
---@return boolean
function buckets.fits(layout, gradients)
   for i, gradient in ipairs(gradients) do
      local isSame = rawequal(gradient, layout.gradients[i])
      if not isSame or addressOf(C.TH_data(gradient)) ~= layout.addresses[i] then return false end
   end
   return #gradients == #layout.gradients
end

return buckets
