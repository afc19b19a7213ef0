---The tokens of a padded batch, end to end as one sequence, so that no work is spent on padding.
---They are in order of their sequences' lengths, and those of one length attend together.
local Sequences = require 'transformers.internal.Sequences'
local ops = require 'nn.internal.ops'

local F = nn.functional

---@class transformers.Packed
---@field private sequences transformers.Sequences
---@field private places torch.Tensor where in the batch each token is, in row-major order
---@field private runs { length: integer, before: integer, last: integer }[] tokens of equally long
---sequences
local Packed = {}
Packed.__index = Packed

local function byLength(a, b) return #a < #b or #a == #b and a[1] < b[1] end

---The sequences themselves, unless they have padding that can be seen from here.
---@param sequences transformers.Sequences
---@return transformers.Packed|transformers.Sequences
function Packed.of(sequences)
   local mask = sequences.mask
   if not (mask and Sequences.isAtHand(mask) and mask:any()) then return sequences end
   local rows, places, runs = {}, {}, {}
   for row, flags in ipairs(mask:totable()) do
      local own = {}
      for i, flag in ipairs(flags) do
         if flag == 1 then own[#own + 1] = (row - 1) * #flags + i end
      end
      rows[#rows + 1] = own[1] and own or nil
   end
   table.sort(rows, byLength)
   for _, own in ipairs(rows) do
      if #runs == 0 or runs[#runs].length ~= #own then
         runs[#runs + 1] = { length = #own, before = #places }
      end
      table.move(own, 1, #own, #places + 1, places)
      runs[#runs].last = #places
   end
   local self = { sequences = sequences, places = torch.LongTensor(places), runs = runs }
   return setmetatable(self, Packed)
end

---@param x torch.Tensor batch x length, or with one row for all
---@return torch.Tensor packed 1 x tokens
function Packed:pack(x)
   return ops.flatten(x:expandAs(self.sequences.ids), 0, 1):index(1, self.places):view(1, -1)
end

---@param x torch.Tensor 1 x tokens x features
---@return torch.Tensor padded batch x length x features, with zeros for the padding
function Packed:unpack(x)
   local ids = self.sequences.ids
   local zeros = x.new(ids:nElement(), x:size(3)):zero()
   return ops.indexCopy(zeros, 0, self.places, x[1]):view(ids:size(1), ids:size(2), -1)
end

---Cuts the tokens of some runs into those runs. The gradient of a slice is as large as what it was
---cut from, so halving keeps the backward pass from growing with the square of their number.
---@private
---@return torch.Tensor[] pieces
function Packed:cut(x, first, last, pieces)
   local runs = self.runs
   if first == last then
      pieces[first] = x:view(-1, runs[first].length, x:size(3))
      return pieces
   end
   local middle = math.floor((first + last) / 2)
   local count = runs[middle].last - runs[first].before
   self:cut(x:narrow(2, 1, count), first, middle, pieces)
   return self:cut(x:narrow(2, count + 1, x:size(2) - count), middle + 1, last, pieces)
end

---As `transformers.Sequences.attend`.
---@param q torch.Tensor
---@param k torch.Tensor
---@param v torch.Tensor
---@param layer table
---@return torch.Tensor
function Packed:attend(q, k, v, layer)
   local count, mixed = #self.runs, {}
   local queries, keys = self:cut(q, 1, count, {}), self:cut(k, 1, count, {})
   for i, values in ipairs(self:cut(v, 1, count, {})) do
      mixed[i] = ops.flatten(Sequences.WHOLE:attend(queries[i], keys[i], values, layer), 0, 1)
   end
   return ops.unsqueeze(F.cat(mixed, { dim = 1 }), 0)
end

return Packed
