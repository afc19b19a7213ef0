local TH = require 'torch.internal.TH'
local class = require 'vision.internal.class'
local handles = require 'torch.internal.handles'
local tree = require 'torch.internal.tree'

local F = nn.functional

---Attention within each square window of a grid of batch x height x width x channels, with a
---learned bias for each offset between two tokens.
---@class vision.WindowAttention: nn.Block
---@field relative_position_bias_table torch.Tensor offsets x heads
---@field relative_position_index torch.Tensor the offset of each pair in a window, counted from 0
---as checkpoints have it
local WindowAttention, parent = class('vision.WindowAttention', 'nn.modern.Block')

---What is added to the score of two tokens that only a shift brought together.
local APART = -100

local function offsetsWithin(side)
   local offsets = {}
   for query = 0, side ^ 2 - 1 do
      for key = 0, side ^ 2 - 1 do
         local down = math.floor(query / side) - math.floor(key / side) + side - 1
         local across = query % side - key % side + side - 1
         table.insert(offsets, down * (2 * side - 1) + across)
      end
   end
   return torch.LongTensor(offsets)
end

---@param channels integer
---@param heads integer
---@param side integer of a window
---@param shift integer how far the windows are moved down and across
function WindowAttention:__init(channels, heads, side, shift)
   parent.__init(self)
   self.heads, self.side, self.shift = heads, side, shift
   self:addParameter('relative_position_bias_table', torch.zeros((2 * side - 1) ^ 2, heads))
   self:addBuffer('relative_position_index', offsetsWithin(side))
   self.qkv = nn.Linear(channels, 3 * channels)
   self.proj = nn.Linear(channels, channels)
end

---How the windows cover an axis, which is padded to a whole number of them and then rotated.
---@return integer[] sources the place, from 0, that each one comes from
---@return integer count of windows
local function cover(length, side, shift)
   local sources, count = {}, math.ceil(length / side)
   for i = 1, count * side do
      sources[i] = (i - 1 + (count > 1 and shift or 0)) % (count * side)
   end
   return sources, count
end

---Padding, shifting and cutting into windows only move tokens about, so one lookup does all three,
---and another undoes them.
---@return torch.Tensor order the token at each place of each window; one past the last for padding
---@return torch.Tensor places where each token went
---@return torch.Tensor regions windows x places, equal where tokens were neighbours before the
---shift
local function arrange(height, width, side, shift)
   local rows, down = cover(height, side, shift)
   local columns, across = cover(width, side, shift)
   local order, places, regions = {}, {}, {}
   for window = 0, down * across - 1 do
      local top, left = math.floor(window / across) * side, window % across * side
      for place = 0, side ^ 2 - 1 do
         local y, x = top + math.floor(place / side), left + place % side
         local row, column = rows[y + 1], columns[x + 1]
         local token = row < height and column < width and row * width + column + 1
         table.insert(order, token or height * width + 1)
         table.insert(regions, (row < y and 2 or 0) + (column < x and 1 or 0))
         if token then places[token] = #order end
      end
   end
   return torch.LongTensor(order),
      torch.LongTensor(places),
      torch.ByteTensor(regions):view(-1, side ^ 2)
end

---The last arrangement of each layer, where its input is: a device waits for a copy from the host.
local arrangements = setmetatable({}, { __mode = 'k' })

local function arrangeBeside(self, grid, height, width)
   return tree.map({ arrange(height, width, self.side, self.shift) }, handles.beside, grid)
end

local function arrangementFor(self, grid, height, width)
   -- A graph keeps its own, and its captures at several sizes must all do the same.
   if TH.isCapturing() then return unpack(arrangeBeside(self, grid, height, width)) end
   local key =
      table.concat({ height, width, self.side, self.shift, handles.header(grid).device }, ' ')
   if not arrangements[self] or arrangements[self].key ~= key then
      arrangements[self] = arrangeBeside(self, grid, height, width)
      arrangements[self].key = key
   end
   return unpack(arrangements[self])
end

---What is added to the scores: heads x places x places, and if shifted, that for each window.
local function scoreBias(self, regions)
   local biases, area = self.relative_position_bias_table, self.side ^ 2
   local bias = biases:t():index(2, self.relative_position_index + 1):view(self.heads, area, area)
   if self.shift == 0 then return bias end
   local keys = regions:view(-1, 1, 1, area):expand(regions:size(1), 1, area, area)
   return F.add(bias, keys:ne(keys:transpose(3, 4)):typeAs(biases):mul(APART))
end

function WindowAttention:compute(grid)
   local batch, height, width, channels = unpack(grid:size():totable())
   local order, places, regions = arrangementFor(self, grid, height, width)
   local tokens = grid:contiguous():view(batch, -1, channels)
   if order:size(1) > places:size(1) then tokens = F.pad(tokens, { 0, 0, 0, 1 }) end
   local qkv = self
      .qkv(tokens:index(2, order))
      :view(batch, -1, self.side ^ 2, 3, self.heads, channels / self.heads)
      :permute(4, 1, 2, 5, 3, 6)
   local options = { attnMask = scoreBias(self, regions) }
   local mixed = F.scaledDotProductAttention(qkv[1], qkv[2], qkv[3], options)
   tokens = mixed:transpose(3, 4):contiguous():view(batch, -1, channels):index(2, places)
   return self.proj(tokens):view(batch, height, width, channels)
end

return WindowAttention
