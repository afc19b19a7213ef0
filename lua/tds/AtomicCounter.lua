local arguments = require 'torch.internal.arguments'
local values = require 'tds.internal.values'

local C = values.C
local checked = values.checker(C.TDS_COUNTER)

---A whole number, at first 0, that threads can count with.
---@class tds.AtomicCounter
local AtomicCounter = {}

local class = { __index = AtomicCounter }

---Adds 1.
---@return integer earlier the value from before, which no other thread gets too
function AtomicCounter:inc() return C.TDS_increment(checked(self)) end

---The value.
---@return integer
function AtomicCounter:get() return C.TDS_count(checked(self)) end

---Sets the value.
---@param value integer
function AtomicCounter:set(value)
   value = arguments.integer(value, 'set')
   C.TDS_setCounter(checked(self), value)
end

function class:__tostring() return ('tds.AtomicCounter=%.0f'):format(self:get()) end

---@param file torch.File
function class:__write(file) file:writeLong(self:get()) end

---@param file torch.File
function class:__read(file) self:set(file:readLong()) end

return values.define('AtomicCounter', C.TDS_COUNTER, class)
