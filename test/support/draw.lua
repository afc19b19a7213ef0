-- Seeded inputs for property tests, from a generator of their own so that torch's is left alone.
local draw = {}

local state = 1

function draw.seed(seed) state = 48271 * seed % 2147483647 end

-- A number in (low, high), by default (-1, 1).
function draw.number(low, high)
   state = state * 48271 % 2147483647
   low, high = low or -1, high or 1
   return low + (high - low) * state / 2147483647
end

function draw.integer(low, high) return math.floor(draw.number(low, high + 1)) end

function draw.boolean() return draw.number() > 0 end

function draw.oneOf(list) return list[draw.integer(1, #list)] end

-- A list of `dims` sizes, each from 1 to `most`.
function draw.sizes(dims, most)
   local sizes = {}
   for d = 1, dims do
      sizes[d] = draw.integer(1, most)
   end
   return sizes
end

-- A contiguous DoubleTensor with these sizes and values in (low, high).
function draw.tensor(sizes, low, high)
   local x = torch.DoubleTensor(torch.LongStorage(sizes))
   local storage = x:storage()
   for i = 1, x:nElement() do
      storage[i] = draw.number(low, high)
   end
   return x
end

-- A copy of x under another layout: its dimensions lie in memory in any order, and may have gaps.
function draw.layout(x)
   local order, strides, stride = {}, {}, draw.oneOf { 1, 1, 2 }
   for d = 1, x:dim() do
      table.insert(order, draw.integer(1, d), d)
   end
   for _, d in ipairs(order) do
      strides[d] = stride
      stride = stride * (x:size(d) + draw.oneOf { 0, 0, 1 })
   end
   local offset = draw.integer(1, 3)
   local storage = x:storage().new(stride + offset):fill(99)
   return x.new(storage, offset, x:size(), torch.LongStorage(strides)):copy(x)
end

return draw
