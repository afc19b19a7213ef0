---Makes Lua functions of TH's ops from the declarations in its headers, which also say what may be
---absent.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local native = require 'torch.native'

---@class torch.internal.binding
---@field count integer how many functions have been made
local binding = { count = 0 }

---One of an op's parameters after its scope.
---@class torch.internal.Parameter
---@field type string as in C, without `const` or spaces: 'double', 'THTensor*'...
---@field name string
---@field isOptional boolean
---@field length? integer of an array

---Turns an argument into what C takes, or raises an error.
---@alias torch.internal.ArgumentReader fun(value: any, op: string, first: any): any

local OPTIONAL, INTERNAL = '__attribute__%(%(optional%)%)', '__attribute__%(%(internal%)%)'

---@param op string
---@return torch.internal.Parameter[]? parameters nil if TH has no such op
---@return boolean? isInternal
function binding.parametersOf(op)
   local pattern = '([^;\n]*)THTensor %*TH_' .. op .. '(%b())'
   local at = op:find('^%w+$') and native.declarations:find('THTensor *TH_' .. op .. '(', 1, true)
   if not at then return nil end
   local before, list = native.declarations:sub(math.max(at - 40, 1), at + 1000):match(pattern)
   if not list:find('^%(THScope %*s,') then return nil end
   local parameters = {}
   for text in list:sub(#'(THScope *s,' + 1, -2):gmatch('[^,]+') do
      local declaration, markers = text:gsub(OPTIONAL, '')
      local ctype, name, length =
         declaration:gsub('const ', ''):match('^(.-)([%w_]+)%[?(%d*)%]?%s*$')
      parameters[#parameters + 1] = {
         type = ctype:gsub('%s', ''),
         name = name,
         isOptional = markers > 0,
         length = tonumber(length),
      }
   end
   return parameters, before:find(INTERNAL) ~= nil
end

-- A function for each op, with no loop or varargs in it, is what LuaJIT compiles best.
local WRAPPER = [[
   local name, op, scope, call, adopt, refuse, extras, READERS = ...
   local function run(VALUES) return adopt(op(scope, PASSED))EXTRAS end
   return function(ARGUMENTS, surplus)
      if surplus ~= nil then refuse() end
      return call(run, READ)
   end
]]

---How a C parameter gets its value. With `read` it takes an argument of its own, or if it `shares`
---the same one as the next parameter. With `results` it points to that many further results.
---@class torch.internal.Passing
---@field read? torch.internal.ArgumentReader
---@field shares? boolean
---@field results? integer

---@param name string
---@param passings torch.internal.Passing[] for each parameter
---@return function
function binding.bind(name, passings)
   local readers, count, results = {}, 0, 0
   local parts =
      { READERS = {}, VALUES = {}, PASSED = {}, ARGUMENTS = {}, READ = {}, EXTRAS = { '' } }
   for i, passing in ipairs(passings) do
      parts.PASSED[i] = passing.read and 'v' .. i or 'extras + ' .. results
      for _ = 1, passing.results or 0 do
         table.insert(parts.EXTRAS, ('adopt(extras[%d])'):format(results))
         results = results + 1
      end
      if passing.read then
         table.insert(readers, passing.read)
         table.insert(parts.READERS, 'r' .. i)
         table.insert(parts.VALUES, 'v' .. i)
         table.insert(parts.READ, ('(r%d(a%d, name, a1))'):format(i, count + 1))
         if not passing.shares then count = count + 1 end
      end
   end
   -- An array of tensors does not keep them from the call's collection, but their list does.
   if passings[1] and passings[1].shares then table.insert(parts.READ, 'a1') end
   for i = 1, count do
      parts.ARGUMENTS[i] = 'a' .. i
   end
   local source = WRAPPER:gsub('%u%u%u+', function(key) return table.concat(parts[key], ', ') end)
   binding.count = binding.count + 1
   local extras = results > 0 and ffi.new('THTensor *[?]', results)
   return assert(loadstring(source, '=[torch.ops]'))(
      name,
      TH.C['TH_' .. name],
      TH.scope,
      TH.call,
      handles.adopt,
      function() TH.raise('%s takes %d arguments, and got more', name, count) end,
      extras,
      unpack(readers)
   )
end

return binding
