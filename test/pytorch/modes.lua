-- The ways in which each op is compared. A mode makes a case of drawn arguments, or nil if they do
-- not suit it, and says how a tensor that the case prints differs from what it should be. Its
-- `share` is how many cases it takes, relative to --cases.
local draw = require 'test.support.draw'
local inputs = require 'test.pytorch.inputs'
local programs = require 'test.pytorch.programs'
local tablex = require 'pl.tablex'

-- These are relative to the largest magnitude in a tensor, or to 1.
local TOLERANCE, FLOAT_TOLERANCE = 1e-9, 2e-4
local ROUNDING = { Half = 2 ^ -11, BFloat16 = 2 ^ -8 }

local function numbers(texts)
   local values = {}
   for i, text in ipairs(texts) do
      values[i] = tonumber(text)
   end
   return values
end

local function elements(x)
   return x:nElement() > 0 and nn.functional.flatten(x:detach()):double():totable() or {}
end

-- The largest relative error, and where it is. An infinity is right for what `type` cannot hold.
local function largestError(values, wanted, type)
   local scale, largest, at = 1, 0, nil
   for _, value in ipairs(wanted) do
      if math.abs(value) < math.huge then scale = math.max(scale, math.abs(value)) end
   end
   for i, value in ipairs(wanted) do
      local ours = values[i]
      local overflows = type == 'torch.HalfTensor' and math.abs(value) > 65504
      local same = ours == (overflows and value * math.huge or value)
         or ours ~= ours and value ~= value
      local error = same and 0 or math.abs(ours - value) / scale
      if error ~= error then error = math.huge end
      if error > largest then
         largest, at = error, i
      end
   end
   return largest, at
end

local function typeDifference(x, expected)
   if not x or not expected then return (x or expected) and (x and 'exists' or 'is missing') end
   local type = torch.type(x):gsub('CudaT', 'FloatT'):gsub('Cuda', '')
   return type ~= expected.type and ('is a %s, not a %s'):format(type, expected.type)
end

local function sizeDifference(x, expected)
   local sizes, wanted = table.concat(x:size():totable(), 'x'), table.concat(expected.sizes, 'x')
   if sizes ~= wanted and x:nElement() + #expected.values > 0 then
      return ('has size (%s), not (%s)'):format(sizes, wanted)
   end
end

-- Why x is too far from `expected`, if it is, and its error.
local function valueDifference(x, expected, tolerance)
   local why = sizeDifference(x, expected)
   if why then return why end
   local values, wanted = elements(x), numbers(expected.values)
   local error, at = largestError(values, wanted, x:type())
   if error <= tolerance then return nil, error end
   return ('has %.17g as element %d, not %.17g'):format(values[at], at, wanted[at]), error
end

local function narrowTypeDifference(case, x, expected)
   local isExcused = case.mayBeFloat and not typeDifference(x, { type = 'torch.FloatTensor' })
   return not isExcused and typeDifference(x, expected)
end

local function fromPyTorch(case, x, expected)
   local tolerance = case.lua:find('Float', 1, true) and FLOAT_TOLERANCE or TOLERANCE
   return typeDifference(x, expected) or x and valueDifference(x, expected, tolerance)
end

-- Both sides are judged by the result in float64. One case may be unlucky in its roundings, so the
-- errors are also added up for `modes.excess`. PyTorch may have refused, and then `theirs` is nil.
local function fromExact(case, x, theirs, exact, totals)
   local why = theirs ~= nil and narrowTypeDifference(case, x, theirs)
      or (not x or not exact) and typeDifference(x, exact)
   if why or not x then return why end
   local allowed = theirs
         and largestError(numbers(theirs.values), numbers(exact.values), theirs.type)
      or 0
   local error
   why, error = valueDifference(x, exact, 3 * allowed + 4 * case.rounding)
   if error and theirs and allowed < 1 then
      totals.ours = totals.ours + error / case.rounding
      totals.theirs, totals.count = totals.theirs + allowed / case.rounding, totals.count + 1
   end
   return why
end

-- The arguments with each floating tensor rounded to `narrow`, and of the type that `choose` gives.
local function retyped(value, narrow, choose)
   if type(value) ~= 'table' then return value end
   local copy = {}
   for key, item in tablex.sort(value) do
      copy[key] = retyped(item, narrow, choose)
   end
   if value.kind == 'tensor' and inputs.isFloating(value.type) then
      copy.type, copy.values = choose(), torch[narrow .. 'Tensor'](value.values):totable()
   end
   return copy
end

-- A case in a 16-bit type, or with an autocast to it and floats among its tensors.
local function narrowCase(row, arguments, narrow, how)
   local hasAny = false
   local case = programs(
      row,
      retyped(arguments, narrow, function()
         hasAny = true
         return how.autocast and draw.boolean() and 'Float' or narrow
      end),
      how
   )
   if not hasAny or how.autocast and row.trains or how.onGpu and row.notOnGpu then return nil end
   case.exact = programs(row, retyped(arguments, narrow, function() return 'Double' end)).python
   case.rounding, case.mayBeFloat = ROUNDING[narrow], row.mayBeFloat
   return case
end

local function inType(narrow)
   return {
      name = ' in ' .. narrow:lower(),
      share = 1 / 2,
      case = function(row, arguments) return narrowCase(row, arguments, narrow, {}) end,
      difference = fromExact,
   }
end

local function underAutocast(onGpu)
   return function(row, arguments)
      local narrow = draw.oneOf { 'Half', 'BFloat16' }
      return narrowCase(row, arguments, narrow, { autocast = narrow, onGpu = onGpu })
   end
end

-- Only the first has to refuse all that PyTorch does, which lacks some ops and mixtures in 16 bits.
local modes = {
   { name = '', share = 1, case = programs, difference = fromPyTorch, isStrict = true },
   inType 'Half',
   inType 'BFloat16',
   {
      name = ' under autocast on the CPU',
      share = 1 / 2,
      case = underAutocast(false),
      difference = fromExact,
   },
   {
      name = ' under autocast on CUDA',
      share = 1 / 4,
      case = underAutocast(true),
      difference = function(case, x, theirs)
         return theirs and narrowTypeDifference(case, x, theirs)
      end,
      needsTheirs = true,
   },
}

-- Why our errors, over all the cases of an op, are not about as small as PyTorch's. Or nil.
function modes.excess(totals)
   if totals.ours <= 1.25 * totals.theirs + 0.1 * totals.count + 1 then return nil end
   local text = 'the mean error is %.2f roundings, where that of PyTorch is %.2f'
   return text:format(totals.ours / totals.count, totals.theirs / totals.count)
end

return modes
