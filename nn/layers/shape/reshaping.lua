---Layers that see their input under other sizes, copying it only if it is not contiguous. Their
---`gradInput` is contiguous too.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'

local parent = nn.Module

local function updateContiguousGradInput(module, input, gradOutput)
   gradOutput = torch.isTensor(gradOutput) and gradOutput:contiguous() or gradOutput
   return parent.updateGradInput(module, input, gradOutput)
end

---Makes a tensor contiguous.
---@class nn.Contiguous: nn.Module
local Contiguous = torch.class('nn.Contiguous', 'nn.Module')

Contiguous.isView, Contiguous.updateGradInput = true, updateContiguousGradInput

function Contiguous:compute(input) return ops.contiguous(input) end

---Gives each sample the sizes that it is made with.
---@class nn.Reshape: nn.Module
---@field size torch.Storage
local Reshape = torch.class('nn.Reshape', 'nn.Module')

Reshape.isView, Reshape.updateGradInput = true, updateContiguousGradInput

---@param ... integer|torch.Storage|boolean the sizes, then perhaps whether the input is a batch. By
---default it is one unless it has just enough elements, and its first size is not 1
function Reshape:__init(...)
   parent.__init(self)
   local sizes = { ... } ---@type any[]
   if type(sizes[#sizes]) == 'boolean' then self.batchMode = table.remove(sizes) end
   if torch.isStorage(sizes[1]) then sizes = sizes[1]:totable() end
   self.nelement = 1
   for d = 1, table.maxn(sizes) do
      sizes[d] = arguments.integer(sizes[d], 'nn.Reshape')
      self.nelement = self.nelement * sizes[d]
   end
   self.size, self.batchsize = torch.LongStorage(sizes), torch.LongStorage { 0, unpack(sizes) }
end

function Reshape:compute(input)
   if input:dim() == 0 then TH.raise('nn.Reshape: the input has no dimensions') end
   local batched, first = self.batchMode, input:size(1)
   if batched == nil then batched = input:nElement() ~= self.nelement or first == 1 end
   input = input:isContiguous() and input or ops.clone(input)
   if not batched then return ops.view(input, arguments.shape('nn.Reshape', self.size)) end
   return ops.view(input, arguments.shape('nn.Reshape', first, unpack(self.size:totable())))
end

function Reshape:__tostring__()
   return ('%s(%s)'):format(torch.type(self), table.concat(self.size:totable(), 'x'))
end

---Makes a vector of each sample.
---@class nn.Collapse: nn.Module
local Collapse = torch.class('nn.Collapse', 'nn.Module')

Collapse.isView, Collapse.updateGradInput = true, updateContiguousGradInput

---@param sampleDims integer how many dimensions a sample has
function Collapse:__init(sampleDims)
   parent.__init(self)
   self.nInputDim = arguments.integer(sampleDims, 'nn.Collapse')
end

function Collapse:compute(input)
   if input:dim() > self.nInputDim then return input:contiguous():view(input:size(1), -1) end
   return input:contiguous():view(-1)
end
