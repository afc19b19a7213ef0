---The classes that Torch7's `nn` lacked. Programs have used their names for classes of their own,
---and many first make sure that the name is free. So these classes live in `nn.modern`, and `nn`
---shows each too, except to code that asks whether it exists and is about to define it.
local asking = require 'torch.internal.asking'
local classes = require 'torch.internal.classes'

local added = {}

---The classes that `nn` shows: those to whose names nothing has been assigned, not even nil.
local shown = {}

local function assign(members, key, value)
   shown[key] = nil
   rawset(members, key, value)
end

---`nn[key]`, for a key that `nn` itself lacks.
local function show(_, key)
   local constructor = shown[key]
   if not constructor then return nil end
   local isTest, willDefine = asking.about(key)
   return not (isTest and willDefine) and constructor or nil
end

local function list(members)
   local all = {}
   for _, holder in ipairs { shown, members } do
      for key, value in next, holder do
         all[key] = value
      end
   end
   return next, all
end

---Moves classes from `nn` to `nn.modern`. Files have them under that name too, so that they are
---never taken for a program's.
---@param keys string separated by spaces
function added.setAside(keys)
   for key in keys:gmatch('%S+') do
      local class = classes.byName['nn.' .. key]
      nn.modern[key], shown[key], nn[key] = nn[key], nn[key], nil
      class.__savedAs = 'nn.modern.' .. key
      classes.byName[class.__savedAs] = class
   end
   setmetatable(nn, { __index = show, __newindex = assign, __pairs = list })
end

---Hides a method of `nn.Module` from code that tests for it, as Torch7's layers do with a field
---that they make on first use: `self.addBuffer = self.addBuffer or input.new()`.
---@param name string
function added.shareName(name)
   local Module = classes.byName['nn.Module']
   local method = Module[name]
   Module[name] = nil
   setmetatable(Module, {
      __metatable = false, -- which would otherwise be taken for a parent
      __index = function(_, key) return key == name and not asking.about(key) and method or nil end,
   })
end

return added
