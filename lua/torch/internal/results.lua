---How what the body of a call form returns reaches Lua: as new tensors, in result arguments, or as
---a number. `torch.internal.forms` lists the words that describe this.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, scope, adopt = TH.C, TH.scope, handles.adopt

local results = {}

---The shape of no dimensions.
results.SCALAR = ffi.new('THShape')

---How many result arguments a form can take.
---@param gives string
---@return integer
function results.count(gives)
   if gives == 'number' or gives == 'values' then return 0 end
   return select(2, gives:gsub('%a+', ''))
end

---Whether a number that is computed from x keeps more digits than x's type has. A Lua number does.
---In a capture a scalar of doubles stands for one, where integers or 16 bits would not do.
---@param x any a tensor or a THTensor *
---@return boolean
function results.isWide(x)
   if not C.TH_staysTracked(scope, x) then return true end
   local header = ffi.cast('THTensor *', x) --[[@as any]]
   local each = handles.types[header.dtype]
   return not each.isFloating or each.isNarrow and not C.TH_wouldTrack(scope, x)
end

---Inside a `TH.call`: a tensor of one element as a number, or as a scalar tensor if it is tracked.
---@param value any a THTensor *
---@param name? string the function that gives it, if no subscript does
---@return number|torch.Tensor|nil
function results.number(value, name)
   if value == nil then return nil end
   if not C.TH_staysTracked(scope, value) then return C.TH_item(value) end
   if TH.isCapturing() then
      require('torch.internal.comparisons').check(name)
      if results.isWide(value) then value = C.TH_cast(scope, value, C.TH_DOUBLE) end
   end
   return adopt(C.TH_reshape(scope, value, results.SCALAR))
end

local function route(word, result, value, name)
   if not result or value == nil then return end
   local given = handles.header(result)
   -- cutorch had only floats at first, so its programs also ask for positions in those.
   local converts = word == 'mask' or given.device ~= C.TH_CPU and value.dtype == C.TH_LONG
   if C.TH_promotedType(scope, given.dtype, value.dtype) < 0 and not converts then
      TH.raise(
         '%s: the result must be a torch.%sTensor, not a torch.%sTensor',
         name,
         handles.typeOf(value).name,
         handles.typeOf(given).name
      )
   end
   if word ~= 'view' and word ~= 'columns' then C.TH_route(scope, result, value) end
end

local KEEPS_STRIDES = { view = true, strided = true, columns = true }

local function hand(word, result, value)
   if not word or value == nil then return nil end
   if not result then
      return adopt(KEEPS_STRIDES[word] and value or C.TH_contiguous(scope, value))
   elseif word == 'view' then
      C.TH_set(scope, result, value)
   elseif word == 'columns' then
      C.TH_assignColumns(scope, result, value)
   else
      C.TH_assign(scope, result, value)
   end
   return result
end

local SPECIAL = {
   values = function(body, _, _, _, ...) return body(...) end,
   own = function(body, result, _, _, ...) return body(result, ...) end,
}

---A function for `TH.call`. It takes a body, three results or nils, and the body's arguments.
---@param gives string
---@param name string
---@return function
function results.deliverer(gives, name)
   if gives == 'number' then
      return function(body, _, _, _, ...) return results.number((body(...)), name) end
   end
   if SPECIAL[gives] then return SPECIAL[gives] end
   local first, second, third = gives:match('(%a+) ?(%a*) ?(%a*)')
   second, third = second ~= '' and second, third ~= '' and third
   return function(body, r1, r2, r3, ...)
      if r1 then C.TH_deferCall(scope) end
      local v1, v2, v3 = body(...)
      if r1 then
         route(first, r1, v1, name)
         route(second, r2, v2, name)
         route(third, r3, v3, name)
      end
      return hand(first, r1, v1), hand(second, r2, v2), hand(third, r3, v3)
   end
end

return results
