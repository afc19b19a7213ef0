---The base class of transforms, and those that hold others.
local TH = require 'torch.internal.TH'
local draw = require 'vision.internal.draw'
local kinds = require 'vision.internal.kinds'
local options = require 'torch.internal.options'
local steps = require 'vision.internal.steps'

---A transform, or a function of an image.
---@alias vision.Transform vision.transforms.Transform|function

---What the transforms share. A class derived from it defines `forward`.
---@class vision.transforms.Transform
---@field [string] any its arguments and options
local Transform = torch.class('vision.transforms.Transform')

---Transforms an image. Calling the object does the same.
---@param x torch.Tensor
---@return torch.Tensor
function Transform:forward(x) -- luacheck: no unused args
   return TH.raise('%s has no forward method', torch.type(self)) --[[@as any]]
end

function Transform:__call__(...) return self:forward(...) end

---The name of the class, for messages.
---@return string
function Transform:_name() return (torch.type(self):match('[^.]*$')) end

---Checks the options, and keeps them as fields.
---@param known table
---@param given? table
function Transform:_configure(known, given)
   for key, value in pairs(options.resolve(self:_name(), known, given)) do
      self[key] = value
   end
end

---Checks an argument, and keeps it as a field.
---@param key string
---@param kind torch.OptionKind
---@param value any
function Transform:_take(key, kind, value)
   value = options.check(self:_name(), key, kind, value)
   self[key] = value
end

local function show(value)
   if type(value) == 'number' then return ('%.5g'):format(value) end
   if type(value) ~= 'table' or getmetatable(value) then return tostring(value) end
   local items = {}
   for i, item in ipairs(value) do
      items[i] = show(item)
   end
   return '{' .. table.concat(items, ', ') .. '}'
end

function Transform:__tostring__()
   local fields, children = {}, ''
   for key, value in pairs(self) do
      if key ~= 'transforms' then table.insert(fields, ('%s = %s'):format(key, show(value))) end
   end
   table.sort(fields)
   for _, child in ipairs(self.transforms or {}) do
      children = children .. ('\n' .. tostring(child)):gsub('\n', '\n  ')
   end
   return ('%s(%s)%s'):format(self:_name(), table.concat(fields, ', '), children)
end

local PARENT = 'vision.transforms.Transform'

---Keeps a container's transforms. They are the program's own objects, and not copies.
local function adopt(container, list)
   if type(list) ~= 'table' or getmetatable(list) then
      TH.raise('%s: expected a list of transforms, got a %s', container:_name(), torch.type(list))
   end
   container.transforms = {}
   for i = 1, table.maxn(list) do
      options.check(container:_name(), 'item ' .. i, steps.KIND, list[i])
      container.transforms[i] = list[i]
   end
end

local function runAll(list, x, labels)
   for _, transform in ipairs(list) do
      x, labels = steps.run(transform, x, labels)
   end
   if labels then return x, labels end
   return x
end

---Applies transforms in turn.
---```lua
---local T = vision.transforms
---local prepare = T.Compose { T.Resize(32), T.CenterCrop(28), T.ToTensor() }
---print(prepare(torch.ByteTensor(3, 48, 64):fill(255)):size()) --> {3, 28, 28}
---```
---@class vision.transforms.Compose: vision.transforms.Transform
local Compose = torch.class('vision.transforms.Compose', PARENT)

---@param list vision.Transform[]
function Compose:__init(list) adopt(self, list) end

function Compose:forward(x, labels) return runAll(self.transforms, x, labels) end

---Applies all its transforms in turn, or none.
---@class vision.transforms.RandomApply: vision.transforms.Transform
local RandomApply = torch.class('vision.transforms.RandomApply', PARENT)

---@param list vision.Transform[]
---@param given? { p?: number } the chance that it does, 0.5 by default
function RandomApply:__init(list, given)
   self:_configure({ p = { kinds.chance, 0.5 } }, given)
   adopt(self, list)
end

function RandomApply:forward(x, labels)
   return runAll(draw.happens(self.p) and self.transforms or {}, x, labels)
end

---Applies one of its transforms.
---@class vision.transforms.RandomChoice: vision.transforms.Transform
local RandomChoice = torch.class('vision.transforms.RandomChoice', PARENT)

---@param list vision.Transform[]
---@param given? { p?: number[] } a weight for each; they are equal by default
function RandomChoice:__init(list, given)
   adopt(self, list)
   self:_configure({ p = { options.listOf(options.amount, #list) } }, given)
   if #list == 0 or self.p and math.max(unpack(self.p)) == 0 then
      TH.raise('RandomChoice: there is nothing to choose')
   end
end

function RandomChoice:forward(x, labels)
   local chosen = self.p and torch.multinomial(torch.DoubleTensor(self.p), 1)[1]
      or torch.random(#self.transforms)
   return runAll({ self.transforms[chosen] }, x, labels)
end

for _, container in ipairs { Compose, RandomApply, RandomChoice } do
   steps.takesEncoded[container.forward] = true
end

---A function as a transform. `Compose` and the datasets also take functions as they are.
---@class vision.transforms.Lambda: vision.transforms.Transform
local Lambda = torch.class('vision.transforms.Lambda', PARENT)

---@param change fun(x: any): any
function Lambda:__init(change) self:_take('change', steps.KIND, change) end

function Lambda:forward(x) return (steps.run(self.change, x)) end
