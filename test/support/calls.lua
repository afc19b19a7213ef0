-- Every function and method of torch, and arguments to try them on.
local draw = require 'test.support.draw'
local forms = require('torch.internal.handles').forms
local tablex = require 'pl.tablex'

local calls = {}

-- Lists of arguments, of which each function takes some. A and B are positive definite matrices, v
-- is a vector, T a batch of matrices, i a list of positions, I a matrix of them, and M a mask.
local CALLS = [[
   A | v | M | A 2 | A 1 | v 2 | A B | v v | A v | T T | M M | I I | I 2 | A 1 2 | A 2 1 2 | A 2 B
   | A B B | v A v | A v v | A T T | T T T | A 2 i | A 2 i B | A 2 i 1 | A 2 I | A 2 I B | A M
   | A M 2 | A M B | A 9 | A v B | A 3 1 2 | v 3 | A 3 | T 1 2 3 | A B 2 | A 2 3 | A 0.5
]]

function calls.arguments(words)
   draw.seed(3)
   local function definite()
      local x = draw.tensor({ 3, 3 }, 0.1, 0.2)
      return (x + x:t() + torch.eye(3) / 2):float()
   end
   local make = {
      A = definite,
      B = definite,
      v = function() return draw.tensor({ 3 }, 0.1, 0.9):float() end,
      T = function() return draw.tensor({ 3, 3, 3 }):float():transpose(1, 3) end,
      i = function() return torch.LongTensor { 3, 1, 2 } end,
      I = function() return torch.LongTensor { { 1, 3, 2 }, { 2, 1, 3 }, { 3, 2, 1 } } end,
      M = function() return draw.tensor({ 3, 3 }):gt(0) end,
   }
   local list = {}
   for word in words:gmatch('%S+') do
      list[#list + 1] = tonumber(word) or make[word]()
   end
   return list
end

local OF_GENERATORS =
   tablex.makeset { 'manualSeed', 'seed', 'initialSeed', 'getRNGState', 'setRNGState' }

function calls.functions()
   local list, holders =
      {}, { ['function'] = torch, method = torch.getmetatable('torch.FloatTensor') }
   for kind, holder in tablex.sort(holders) do
      for name, f in tablex.sort(holder) do
         if forms[f] and not OF_GENERATORS[name] then
            list[#list + 1] = { kind = kind, name = name, f = f }
         end
      end
   end
   return list
end

-- Calls `try(f, words)` for each list of arguments. It says whether f takes them, as it must some.
function calls.tryAll(try, f)
   local count = 0
   for words in CALLS:gmatch('[^|]+') do
      count = count + (try(f, words) and 1 or 0)
   end
   assert(count > 0, 'none of the calls fits')
end

return calls
