---`x:sum()` and `x[1]` are scalar tensors if x is tracked, and otherwise Lua numbers. So that one
---line serves for both, a number has the methods that leave a scalar's value alone. Any other
---index of a number is still an error.
local handles = require 'torch.internal.handles'

local function same(number) return number end

local METHODS = { item = same, detach = same }

local function index(_, key)
   if METHODS[key] then return METHODS[key] end
   local isMethod = type(key) == 'string' and handles.Tensor[key] ~= nil
   local detail = isMethod
         and (' (method %q): %s'):format(key, require('torch.internal.hints').UNTRACKED)
      or (' (field %q)'):format(tostring(key))
   error('attempt to index a number value' .. detail, 2)
end

-- `getmetatable` of a number stays falsy, and a metatable of the program's stays in place.
if not debug.getmetatable(0) then
   debug.setmetatable(0, { __index = index, __metatable = false })
end
