---What xlua adds to Lua's `string` and `table`.
local sys = require 'sys'

-- luacheck: globals string table

---The pieces of a string between the matches of a Lua pattern.
string.split = sys.split

---The value of a Lua expression, such as 'nn.Tanh'. The text is run as code.
---@param expression string
---@return any
function string.tosymbol(expression)
   local chunk, problem = loadstring('return ' .. expression, '=tosymbol')
   if not chunk then error(('%q is not an expression (%s)'):format(expression, problem), 2) end
   return chunk()
end

---Parts a list in two, and leaves it as it is.
---@generic T
---@param list T[]
---@param start? integer (default 1)
---@param length? integer (default 1)
---@return T[] rest the items outside the range
---@return T[] range the `length` items from `start`
function table.splice(list, start, length)
   start, length = start or 1, length or 1
   local rest, range = {}, {}
   for i, item in ipairs(list) do
      table.insert(i >= start and i < start + length and range or rest, item)
   end
   return rest, range
end

---The items of a list without repeats, in the order in which they first occur.
---@generic T
---@param list T[]
---@return T[]
function table.prune(list)
   local unique, seen = {}, {}
   for _, item in ipairs(list) do
      if not seen[item] then unique[#unique + 1] = item end
      if item == item then seen[item] = true end -- NaN cannot be a key.
   end
   return unique
end
