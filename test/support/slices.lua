-- For checking a function along a dimension against a plain Lua function of one slice.
local draw = require 'test.support.draw'

local slices = {}

slices.FLOATING = { 'float', 'double' }
slices.TYPES = { 'byte', 'char', 'short', 'int', 'long', 'float', 'double' }

-- The slices of x along `dim`, as lists of numbers.
function slices.of(x, dim)
   local length, lists = x:size(dim), {}
   local flat = x:transpose(dim, x:dim()):double():clone():storage():totable()
   for i = 0, #flat / length - 1 do
      lists[i + 1] = table.move(flat, i * length + 1, (i + 1) * length, 1, {})
   end
   return lists
end

local function same(expected, actual, tolerance)
   if expected == actual or expected ~= expected and actual ~= actual then return true end
   return math.abs(expected - actual) < tolerance * (1 + math.abs(expected))
end

-- Checks each slice of each of `results` against the list, or the number, that `reference` gives
-- for that slice of x. The default tolerance is none.
function slices.check(reference, x, dim, results, tolerance)
   local actual = {}
   for r, result in ipairs(results) do
      actual[r] = slices.of(result, dim)
   end
   for i, slice in ipairs(slices.of(x, dim)) do
      for r, expected in ipairs { reference(slice) } do
         if type(expected) == 'number' then expected = { expected } end
         assert(#expected == #actual[r][i], 'a slice has the wrong length')
         for k, value in ipairs(actual[r][i]) do
            if not same(expected[k], value, tolerance or 0) then
               local place = ('result %d, slice %d, element %d'):format(r, i, k)
               error(
                  ('%s of a %s: expected %s, got %s'):format(place, x:type(), expected[k], value)
               )
            end
         end
      end
   end
end

-- Shapes with more slices than a band, slices longer than a block, and work for several threads.
local LARGE = { { 37, 1100 }, { 700, 3, 20 }, { 40000 } }

-- Calls check(x, dim) on small tensors of the given types with random layouts, then on large ones
-- along each dimension. make(sizes, typeName) gives their values.
function slices.forEach(types, make, check)
   for _, name in ipairs(types) do
      for _ = 1, 8 do
         local x = make(draw.sizes(draw.integer(1, 3), draw.oneOf { 4, 12 }), name)
         check(draw.layout(x[name](x)), draw.integer(1, x:dim()))
      end
   end
   local turn = 0
   for _, sizes in ipairs(LARGE) do
      for dim = 1, #sizes do
         -- From the end of the list, so that the floating types get the matrices.
         local name = types[#types - turn % #types]
         turn = turn + 1
         local x = make(sizes, name)
         check(x[name](x), dim)
      end
   end
end

return slices
