---Calls in Python's manner, for constructors that take required arguments and then a table of
---options. A required argument may go by name in that table, and an option by position before it.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'

local signatures = {}

---The names of a method's parameters after `self`.
---@param method function
---@return string[]
function signatures.parametersOf(method)
   local names = {}
   for i = 2, debug.getinfo(method, 'u').nparams do
      names[i - 1] = debug.getlocal(method --[[@as any]], i)
   end
   return names
end

---Whether a value is a table of named arguments. A required one may be an empty list.
local function isNamed(value, isRequired)
   if type(value) ~= 'table' or getmetatable(value) then return false end
   for key in pairs(value) do
      if type(key) == 'string' then return true end
   end
   return not isRequired and next(value) == nil
end

---All the arguments in one new table, by name.
local function gather(name, order, given, named)
   local all = {}
   for key, value in pairs(named or {}) do
      if type(key) ~= 'string' then
         TH.raise('%s: a table cannot hold both named arguments and others', name)
      end
      all[key] = value
   end
   for at, value in pairs(given) do
      if all[order[at]] ~= nil then TH.raise('%s: %s is given twice', name, order[at]) end
      all[order[at]] = value
   end
   return all
end

---Puts a call's arguments in their plain form: the required ones, and then a table of options. A
---call that fits no form stays as it is, for the function's own checks to refuse.
---@param name string for errors
---@param order string[] the required parameters, and then the options that may go by position
---@param required integer how many are required
---@param ... any
---@return any ...
function signatures.arrange(name, order, required, ...)
   local given, named = { ... }, nil
   local last = table.maxn(given)
   if isNamed(given[last], last <= required) then
      named, given[last] = given[last], nil
   end
   for at, value in pairs(given) do
      if isNamed(value, at <= required) then return ... end
   end
   if table.maxn(given) > #order then
      if #order == required then return ... end
      local text = '%s takes %s by position, and anything else by name in a last table'
      TH.raise(text, name, table.concat(order, ', '))
   end
   local options, plain = gather(name, order, given, named), {}
   for at = 1, required do
      plain[at], options[order[at]] = options[order[at]], nil
      if named and plain[at] == nil then TH.raise('%s: %s is missing', name, order[at]) end
   end
   plain[required + 1] = next(options) ~= nil and options or nil
   return unpack(plain, 1, required + 1)
end

---Lets the required arguments of a class's `__init` go by name.
---@param class table
function signatures.acceptNames(class)
   local initialise = class.__init
   local order = signatures.parametersOf(initialise)
   table.remove(order) -- the options
   function class.__init(object, ...)
      return initialise(object, signatures.arrange(torch.type(object), order, #order, ...))
   end
   classes.wrapped[class.__init] = initialise
end

return signatures
