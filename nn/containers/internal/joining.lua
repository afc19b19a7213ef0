---For containers whose output is their modules' outputs side by side: joining those, and finding
---each one's window in the gradient.
local arguments = require 'torch.internal.arguments'
local buffers = require 'nn.protocol.buffers'
local dispatch = require 'nn.protocol.dispatch'
local lists = require 'nn.layers.internal.lists'
local narrow = require 'nn.layers.internal.narrow'
local passes = require 'nn.protocol.passes'

local joining = {}

---The sizes of a tensor that holds the parts side by side along `dim`, and is otherwise as large as
---the largest.
local function extent(self, parts, dim)
   local sizes = {}
   for i = 1, math.max(#parts, 1) do
      local part = parts[i]
      if not torch.isTensor(part) or dim < 1 or dim > part:dim() then
         lists.refuse(self, ('its modules to give tensors with a dimension %d'):format(dim), parts)
      end
      for d = 1, part:dim() do
         local size = sizes[d] or 0
         sizes[d] = d == dim and size + part:size(d) or math.max(size, part:size(d))
      end
   end
   return sizes
end

local function margin(part, sizes, d) return math.floor((sizes[d] - part:size(d)) / 2) end

local function zerosBeside(part, d, length)
   local sizes = part:size()
   sizes[d] = length
   return length > 0 and part.new(sizes):zero() or part.new()
end

---`part` amid zeros that bring it to `sizes` in every dimension but `dim`.
local function centred(part, sizes, dim)
   for d = 1, part:dim() do
      if d ~= dim and part:size(d) < sizes[d] then
         local before = margin(part, sizes, d)
         local after = sizes[d] - part:size(d) - before
         part = torch.cat({ zerosBeside(part, d, before), part, zerosBeside(part, d, after) }, d)
      end
   end
   return part
end

---The `join` of a wiring (see `nn.containers.internal.branches`).
---@param field string the container's field that holds the dimension
---@param pads? boolean whether smaller outputs are centred in zeros, rather than refused
---@return fun(self: nn.Container, outputs: torch.Tensor[]): torch.Tensor
function joining.join(field, pads)
   return function(self, outputs)
      local dim = arguments.integer(self[field], torch.type(self))
      local sizes = extent(self, outputs, dim)
      for i = 1, pads and #outputs or 0 do
         outputs[i] = centred(outputs[i], sizes, dim)
      end
      if passes.isFunctional(outputs) or lists.isMixed(outputs) then
         return torch.cat(outputs, dim)
      end
      return torch.cat(buffers.tensor(self.output, outputs[1]), outputs, dim)
   end
end

local function window(whole, part, sizes, dim, offset)
   for d = 1, part:dim() do
      if part:size(d) < sizes[d] then
         whole = whole:narrow(d, 1 + (d == dim and offset or margin(part, sizes, d)), part:size(d))
      end
   end
   return whole
end

---The `gradOutputs` of the same wiring.
---@param field string
---@return fun(self: nn.Container, gradOutput: any, count: integer): torch.Tensor[]
function joining.windows(field)
   return function(self, gradOutput, count)
      local dim, parts, windows, offset = self[field], {}, {}, 0
      for i = 1, count do
         parts[i] = dispatch.partThatRan(self, i, self.modules[i]).output
      end
      local sizes = extent(self, parts, dim)
      if not lists.tensor(self, gradOutput, 'gradOutput'):isSize(torch.LongStorage(sizes)) then
         lists.refuse(self, 'a gradOutput of size ' .. table.concat(sizes, 'x'), gradOutput)
      end
      for i, part in ipairs(parts) do
         windows[i] = narrow.like(window(gradOutput, part, sizes, dim, offset), part)
         offset = offset + part:size(dim)
      end
      return windows
   end
end

return joining
