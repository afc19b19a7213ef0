---Counts a tensor's elements in bins.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'
local torch = require 'torch'

local histogram = {}

local MOST_BINS, PIECE = 100000, 2 ^ 16

local NUMBERS = options.listOf(options.finite)

local function areEdges(list)
   if not NUMBERS.accepts(list) or #list < 2 or #list > MOST_BINS + 1 then return false end
   for i = 2, #list do
      if list[i] <= list[i - 1] then return false end
   end
   return true
end

histogram.BINS = {
   text = ('"tensorflow", a count up to %d, or a rising list of edges'):format(MOST_BINS),
   accepts = function(bins)
      if type(bins) == 'number' then return options.period.accepts(bins) and bins <= MOST_BINS end
      return bins == 'tensorflow' or areEdges(bins)
   end,
}

---TensorFlow's edges, which are a tenth apart from 1e-12 to 1e20 on either side of 0.
local GROWING = { 0 }
do
   local edge = 1e-12
   while edge < 1e20 do
      table.insert(GROWING, 1, -edge)
      table.insert(GROWING, edge)
      edge = edge * 1.1
   end
end

---Calls `visit` with each piece of x as an array of doubles, so that no copy is as large as x.
---@param x torch.Tensor a vector
---@param visit fun(state: table, values: ffi.cdata*, count: integer)
local function inPieces(x, visit, state)
   local buffer = torch.DoubleTensor(math.min(PIECE, x:nElement()))
   for first = 1, x:nElement(), PIECE do
      local count = math.min(PIECE, x:nElement() - first + 1)
      visit(state, buffer:narrow(1, 1, count):copy(x:narrow(1, first, count)):data(), count)
   end
   return state, buffer -- which has to outlast its address
end

local function measure(totals, values, count)
   for i = 0, count - 1 do
      local value = values[i]
      if value - value == 0 then
         totals.min, totals.max = math.min(totals.min, value), math.max(totals.max, value)
         totals.num, totals.sum = totals.num + 1, totals.sum + value
         totals.sum_squares = totals.sum_squares + value * value
      end
   end
end

---Bucket i holds what is below edge i, and one more what lies beyond. The last bin is closed.
local function tally(bins, values, count)
   local edges, counts = bins.edges, bins.counts
   for i = 0, count - 1 do
      local value, low, high = values[i], 1, #edges + 1
      while low < high do
         local middle = bit.rshift(low + high, 1)
         if value < edges[middle] then
            high = middle
         else
            low = middle + 1
         end
      end
      if value == edges[#edges] then low = #edges end
      if value - value == 0 then counts[low] = counts[low] + 1 end
   end
end

local function evenEdges(count, low, high)
   if low == high then
      low, high = low - 0.5, high + 0.5
   end
   local edges = { [count + 1] = high }
   for i = 0, count - 1 do
      edges[i + 1] = low + i * (high / count - low / count)
   end
   return edges
end

---Keeps the buckets from the first to the last that is used, joined into at most `most`. An empty
---one before them gives their left edge.
local function addBuckets(totals, edges, counts, most)
   local first, last = 1, #counts
   while counts[first] == 0 do
      first = first + 1
   end
   while counts[last] == 0 do
      last = last - 1
   end
   local width = most and math.ceil((last - first + 1) / most) or 1
   local limits, buckets = { edges[first - 1] or totals.min }, { 0 }
   for i = first, last do
      local place = 2 + math.floor((i - first) / width)
      limits[place], buckets[place] = edges[i] or totals.max, (buckets[place] or 0) + counts[i]
   end
   totals.bucket_limit, totals.bucket = limits, buckets
end

---@param x torch.Tensor
---@param bins 'tensorflow'|integer|number[]
---@param maxBins? integer
---@return table message of the finite elements
---@return integer count of the others
function histogram.of(x, bins, maxBins)
   if x:nElement() == 0 then TH.raise('addHistogram: the tensor has no elements') end
   x = handles.toDevice(torch.ops.reshape(x:detach(), { x:nElement() }), TH.C.TH_CPU)
   local totals = { min = math.huge, max = -math.huge, num = 0, sum = 0, sum_squares = 0 }
   if inPieces(x, measure, totals).num == 0 then return {}, x:nElement() end
   local edges = type(bins) == 'number' and evenEdges(bins, totals.min, totals.max)
      or type(bins) == 'table' and bins
      or GROWING
   local counts = torch.DoubleTensor(#edges + 1):zero():totable()
   inPieces(x, tally, { edges = edges, counts = counts })
   addBuckets(totals, edges, counts, maxBins)
   return totals, x:nElement() - totals.num
end

return histogram
