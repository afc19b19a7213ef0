local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local show = require 'tds.internal.show'
local values = require 'tds.internal.values'

local C, given, taken = values.C, values.given, values.taken
local foundKey, found = ffi.new('TDSValue'), ffi.new('TDSValue')

-- A hash has no methods, since any name may be a key.
local Hash = {}

local checked = values.checker(C.TDS_HASH)

local function givenKey(key)
   if rawequal(key, 0) then return given(0) end -- C would tell -0 from 0.
   return given(key)
end

function Hash:__index(key)
   local kind, number, address = givenKey(key)
   C.TDS_find(checked(self), kind, number, address, found)
   return taken(found)
end

function Hash:__newindex(key, value)
   local kind, number, address = givenKey(key)
   if kind == C.TDS_NIL or number ~= number then
      TH.raise('the key of a tds.Hash cannot be %s', tostring(key))
   end
   values.check(C.TDS_put(checked(self), kind, number, address, given(value)))
end

function Hash:__len() return C.TDS_count(checked(self)) end

function Hash:__pairs()
   local place = 0
   return function()
      local after = C.TDS_next(checked(self), place, foundKey, found)
      if after == 0 then return nil end
      place = after
      return taken(foundKey), taken(found)
   end
end

function Hash:__tostring()
   return show(self, function(key)
      local isObject = type(key) == 'cdata' or type(key) == 'userdata'
      return isObject and torch.type(key) or tostring(key)
   end)
end

---@param file torch.File
function Hash:__write(file)
   file:writeLong(#self)
   for key, value in pairs(self) do
      file:writeObject(key)
      file:writeObject(value)
   end
end

---@param file torch.File
function Hash:__read(file)
   for _ = 1, values.readCount(file) do
      local key = file:readObject()
      self[key] = file:readObject()
   end
end

return values.define('Hash', C.TDS_HASH, Hash)
