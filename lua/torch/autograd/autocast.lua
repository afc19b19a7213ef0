---Lua's side of autocast: which one is on, and how long the copies of weights are kept. What runs
---again for a backward pass notes the autocast of its first run, and enters it once more.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

local C, scope = TH.C, TH.scope

local autocast = {}

---@class torch.autograd.Autocast
---@field name 'bfloat16'|'half'|'float'
---@field handle any a THAutocast *
---@field depth integer how many calls are inside it
---@field keepsWeights? boolean whether its copies of weights outlast those calls

---@type torch.autograd.Autocast?
autocast.current = nil

local DTYPES = { bfloat16 = C.TH_BFLOAT16, half = C.TH_HALF, float = C.TH_FLOAT }

---@param name 'bfloat16'|'half'|'float'
---@return torch.autograd.Autocast
function autocast.new(name)
   local handle = C.TH_newAutocast(DTYPES[name])
   TH.check(handle ~= nil)
   return { name = name, handle = ffi.gc(handle, C.TH_freeAutocast), depth = 0 }
end

---Under this, every op that would be narrow computes in float, and any types may be mixed.
autocast.FLOAT = autocast.new('float')

---@param state? torch.autograd.Autocast
local function turnTo(state)
   autocast.current = state
   C.TH_setAutocast(scope, state and state.handle)
end

autocast.turnTo = turnTo

local function leave(state, outer, ok, ...)
   turnTo(outer)
   if state then
      state.depth = state.depth - 1
      if state.depth == 0 then C.TH_forgetCasts(state.handle, state.keepsWeights or false) end
   end
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` under an autocast, or with none.
---@param state? torch.autograd.Autocast
---@param f function|table
---@param ... any
---@return any ...
function autocast.within(state, f, ...)
   local outer = autocast.current
   if state == outer then return f(...) end
   if state then state.depth = state.depth + 1 end
   turnTo(state)
   return leave(state, outer, pcall(f --[[@as function]], ...))
end

---The present autocast, for a second run that is sure enough to be worth the weights' copies. They
---last as long as the result is held.
---@return torch.autograd.Autocast?
function autocast.keep()
   local state = autocast.current
   if state then state.keepsWeights = true end
   return state
end

return autocast
