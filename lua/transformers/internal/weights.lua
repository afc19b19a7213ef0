---Gives the blanks of a model their values: those of a checkpoint, or new ones.
local Checkpoint = require 'transformers.internal.Checkpoint'
local handles = require 'torch.internal.handles'
local names = require 'transformers.internal.names'
local passes = require 'nn.protocol.passes'

local weights = {}

---A parameter, and where its values come from.
---@class transformers.Slot
---@field key string
---@field owner string the name of its module
---@field module nn.Module
---@field field string
---@field blank torch.Tensor
---@field sizes integer[] as a file has them
---@field entry? torch.safetensors.Entry without one, the values are drawn
---@field isTransposed? boolean whether the entry is
---@field bits? integer if it is to be quantised
---@field tie? transformers.Slot an earlier one that is the same parameter

---Whether a family's files have a layer's weight transposed.
---@param model transformers.Model
---@param family transformers.Family
---@param name string
---@param module nn.Module
---@return boolean
function weights.isTransposed(model, family, name, module)
   return family.isTransposed == true
      and names.inBody(model, name) ~= nil
      and torch.type(module.base_layer or module):find('Linear$') ~= nil
end

---The table of tokens, and the head that is often the same, lose too much in 4 bits. Classifiers
---are small, and are there to be trained.
local function bitsOf(model, family, name, module, bits)
   if name == 'lm_head' or family.words and names.inBody(model, name) == family.words then
      return 8
   end
   local isMatrix = torch.type(module) == 'nn.Linear' and not model[name]
   return isMatrix and bits or nil
end

---@param named transformers.Named
---@return transformers.Slot
local function slotOf(model, family, named, field, bits)
   local name, module, blank = named.name, named.module, named.module[field]
   local slot = { key = name .. '.' .. field, owner = name, module = module, field = field }
   if field == 'weight' then
      slot.isTransposed = weights.isTransposed(model, family, name, module)
      slot.bits = bits and bitsOf(model, family, name, module, bits)
   end
   slot.blank, slot.sizes = blank, handles.sizesOf(slot.isTransposed and blank:t() or blank)
   return slot
end

---@param model transformers.Model
---@param family transformers.Family
---@param bits? integer
---@return transformers.Slot[]
function weights.slotsOf(model, family, bits)
   local slots, firstWith = {}, {}
   for _, named in ipairs(names.modulesOf(model)) do
      for _, field in ipairs(named.module.parameterNames) do
         if named.module[field] then
            local slot = slotOf(model, family, named, field, bits)
            slot.tie, slots[#slots + 1] = firstWith[slot.blank], slot
            firstWith[slot.blank] = slot.tie or slot
         end
      end
   end
   return slots
end

---As Hugging Face begins a model.
---@param slot transformers.Slot
local function drawn(slot, deviation)
   local x, padding = slot.blank.new(slot.blank:size()), slot.module.paddingValue or 0
   if x:dim() == 1 then return x:fill(slot.field == 'bias' and 0 or 1) end
   x:normal(0, deviation)
   if padding > 0 and padding <= x:size(1) then x[padding]:zero() end
   return x
end

---Calls `use(rows, first)` on the values of a slot, in pieces where the file allows that.
---@param slot transformers.Slot
local function inPieces(slot, deviation, multiple, use)
   if slot.entry and not slot.isTransposed then
      return Checkpoint.inPieces(slot.entry, multiple, use)
   end
   local whole = slot.entry and slot.entry:read():t() or drawn(slot, deviation)
   use(whole, 1)
   whole:storage():resize(0)
end

---@param slot transformers.Slot
local function valuesOf(slot, deviation)
   local values = slot.blank.new(slot.blank:size())
   local function copy(rows, first) values:narrow(1, first, rows:size(1)):copy(rows) end
   inPieces(slot, deviation, 1, copy)
   return values
end

local PANEL = 16

---@param slot transformers.Slot
---@return torch.Tensor codes
---@return torch.Tensor scales
local function quantized(slot, deviation)
   local wholes = {}
   inPieces(slot, deviation, PANEL, function(rows, first)
      for i, part in ipairs { torch.ops.quantize(rows, slot.bits) } do
         wholes[i] = wholes[i]
            or part.new(math.ceil(slot.blank:size(1) / PANEL), part:size(2), part:size(3))
         wholes[i]:narrow(1, (first - 1) / PANEL + 1, part:size(1)):copy(part)
         part:storage():resize(0)
      end
   end)
   return wholes[1], wholes[2]
end

---@param model transformers.Model
---@param slots transformers.Slot[]
---@param deviation number of the values that are drawn
function weights.fill(model, slots, deviation)
   local replacements = {}
   for _, slot in ipairs(slots) do
      local module, field, tied = slot.module, slot.field, slot.tie and slot.tie.module
      if tied and not slot.bits then
         module.weight, module.gradWeight = tied.weight, tied.gradWeight
      elseif not slot.bits then
         passes.setParameter(module, field, valuesOf(slot, deviation))
      end
   end
   for _, slot in ipairs(slots) do
      if slot.bits then
         local class = torch.type(slot.module) == 'nn.Linear' and 'QuantizedLinear'
            or 'QuantizedLookupTable'
         local tied, options = slot.tie and replacements[slot.tie.module], { bits = slot.bits }
         if tied then
            options.codes, options.scales = tied.codes, tied.scales
         else
            options.codes, options.scales = quantized(slot, deviation)
         end
         replacements[slot.module] = nn.modern[class](slot.module, options)
      end
   end
   names.replace(model, replacements)
end

jit.off(true, true) -- Compiled code would hold on to the closures, and so to the weights.

return weights
