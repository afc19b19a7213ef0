---What the layers that slide a window share. Torch7 keeps a setting in one field for each axis
---(`kT`, `kW`, `kH`), and takes and prints them in that order, though tensors lie as time x height
---x width.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local tree = require 'torch.internal.tree'

local window = {}

local AS_STORED = { { 'W' }, { 'H', 'W' }, { 'T', 'H', 'W' } }
local AS_WRITTEN = { { 'W' }, { 'W', 'H' }, { 'T', 'W', 'H' } }

---A setting for each axis, outermost first.
---@param module nn.Module
---@param dims 1|2|3
---@param prefix string such as 'k' or 'pad'
---@param default? number for the fields that older files lack
---@return number[]
function window.setting(module, dims, prefix, default)
   local values = {}
   for d, axis in ipairs(AS_STORED[dims]) do
      values[d] = module[prefix .. axis] or default
   end
   return values
end

---The stride, padding and dilation, as nn.layers.internal.spatial takes them.
---@param module nn.Module
---@param dims 1|2|3
---@return table
function window.settings(module, dims)
   return {
      stride = window.setting(module, dims, 'd', 1),
      padding = module.padding or window.setting(module, dims, 'pad', 0),
      dilation = window.setting(module, dims, 'dilation', 1),
   }
end

---Checks that the named fields are numbers of at least `least`.
---@param module nn.Module
---@param least number
---@param ... string
function window.checkFields(module, least, ...)
   for _, name in ipairs { ... } do
      local value = tonumber(module[name])
      if not (value and value >= least and value < 2 ^ 31) then
         TH.raise('%s: %s cannot be %s', torch.type(module), name, arguments.describe(module[name]))
      end
   end
end

---Checks that the input has `dims` dimensions, or is a batch of such.
---@param module nn.Module
---@param input any
---@param dims integer
---@return boolean isBatch
function window.checkInput(module, input, dims)
   local given = torch.isTensor(input) and input:dim()
   if given ~= dims and given ~= dims + 1 then
      TH.raise(
         '%s: expected an input of %d or %d dimensions, got %s',
         torch.type(module),
         dims,
         dims + 1,
         tree.describe(input)
      )
   end
   return given > dims
end

---Checks the size of a dimension of the input, which counts from the end.
---@param module nn.Module
---@param input torch.Tensor
---@param dim integer
---@param size integer
---@param what string such as 'planes'
function window.checkSize(module, input, dim, size, what)
   local given = input:size(input:dim() + 1 + dim)
   if given ~= size then
      TH.raise(
         '%s: expected %d %s, got %d in %s',
         torch.type(module),
         size,
         what,
         given,
         tree.describe(input)
      )
   end
end

---A setting as `tostring` shows it.
---@param module nn.Module
---@param dims 1|2|3
---@param prefix string
---@param separator string
---@param default? number
---@return string text
---@return boolean differs whether any value is not the default
function window.show(module, dims, prefix, separator, default)
   local values, differs = {}, false
   for d, axis in ipairs(AS_WRITTEN[dims]) do
      local value = module[prefix .. axis] or default
      values[d], differs = ('%d'):format(value), differs or value ~= default
   end
   return table.concat(values, separator), differs
end

---The kernel's size, then whichever of the other settings matter.
---@param module nn.Module
---@param dims 1|2|3
---@param withStride? boolean whether to show even a stride of 1
---@return string
function window.describe(module, dims, withStride)
   local parts = { (window.show(module, dims, 'k', 'x')) }
   local stride, strided = window.show(module, dims, 'd', ',', 1)
   local padding, padded = window.show(module, dims, 'pad', ',', 0)
   local adjustment, adjusted = window.show(module, dims, 'adj', ',', 0)
   if withStride or strided or padded then table.insert(parts, stride) end
   if padded then table.insert(parts, padding) end
   if adjusted then table.insert(parts, adjustment) end
   if module.dilationW then table.insert(parts, (window.show(module, dims, 'dilation', ',', 1))) end
   return table.concat(parts, ', ')
end

---A convolution's `tostring`.
---@param module nn.Module
---@param geometry string
---@return string
function window.describeConvolution(module, geometry)
   return ('%s(%d -> %d, %s)%s'):format(
      torch.type(module),
      module.nInputPlane,
      module.nOutputPlane,
      geometry,
      module.bias and '' or ' without bias'
   )
end

return window
