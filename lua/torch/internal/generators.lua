---The state of every source of random numbers, for code that must draw the same ones twice: the
---thread's generator, those of the devices, the program's `torch.Generator`s and `math.random`.
local C = require('torch.internal.TH').C
local ffi = require 'ffi'
local native = require 'torch.native'

local generators = {}

---The generators of the devices, once `cutorch` has been loaded. Their state is a ByteTensor.
---@type { state: (fun(): torch.Tensor), restore: fun(state: torch.Tensor) }?
generators.ofDevices = nil

---The `torch.Generator`s that have come from other threads, as copies.
---@type table<torch.Generator, true>
generators.arrived = setmetatable({}, { __mode = 'k' })

---`torch._gen`, which is Torch7's name for the thread's generator.
---@type torch.Generator?
generators.standIn = nil

---@class torch.internal.RandomState
---@field own string the bytes of the thread's generator
---@field lua string those behind `math.random`
---@field devices? torch.Tensor
---@field others table<torch.Generator, string> those that have been used while it was watching

local BYTES = assert(ffi.sizeof('THGenerator'))

---LuaJIT's random functions share their state as an upvalue. A program may have replaced one.
local function findLuaState()
   for _, f in ipairs { math.random, math.randomseed } do
      local _, state = debug.getupvalue(f, 1)
      if type(state) == 'userdata' and debug.getinfo(f, 'S').what == 'C' then return state end
   end
   return native.newUserdata({}, 0)
end

local luaState = findLuaState()
local LUA_BYTES = native.bytesIn(luaState)

---@return string bytes those behind `math.random`
function generators.stateOfLua() return ffi.string(luaState, LUA_BYTES) end

---@param bytes string from `generators.stateOfLua`
function generators.restoreLua(bytes) ffi.copy(luaState, bytes, LUA_BYTES) end

-- LuaJIT's older versions leave them 0 until the first draw.
if generators.stateOfLua():sub(1, 8) == ('\0'):rep(8) then math.randomseed(0) end

local function bytesOf(generator) return ffi.string(C.TH_readyGenerator(generator), BYTES) end

local function setBytes(generator, text) ffi.copy(C.TH_readyGenerator(generator), text, BYTES) end

---@return torch.internal.RandomState
function generators.state()
   return {
      own = bytesOf(nil),
      lua = generators.stateOfLua(),
      devices = generators.ofDevices and generators.ofDevices.state(),
      others = {},
   }
end

---The states that are watching. A program's generators are not listed anywhere, so each joins these
---as it is first used.
---@type torch.internal.RandomState[]
local watching = {}

---Notes that a generator of the program's is about to be used.
---@param generator torch.Generator
---@return torch.Generator? generator none for the one that stands for the thread's
function generators.use(generator)
   if rawequal(generator, generators.standIn) then return nil end
   for _, state in ipairs(watching) do
      state.others[generator] = state.others[generator] or bytesOf(generator)
   end
   return generator
end

---The present state, which until `generators.stopWatching` also takes in the program's generators.
---@return torch.internal.RandomState
function generators.watch()
   watching[#watching + 1] = generators.state()
   return watching[#watching]
end

---Ends the latest `generators.watch`.
function generators.stopWatching() watching[#watching] = nil end

---@param state torch.internal.RandomState
function generators.restore(state)
   setBytes(nil, state.own)
   generators.restoreLua(state.lua)
   if state.devices then generators.ofDevices.restore(state.devices) end
   for generator, bytes in next, state.others do
      setBytes(generators.use(generator), bytes)
   end
end

---Whether any generator on the host has moved since `state` was taken.
---@param state torch.internal.RandomState
---@return boolean
function generators.haveMoved(state)
   for generator, bytes in next, state.others do
      if bytesOf(generator) ~= bytes then return true end
   end
   return bytesOf(nil) ~= state.own or generators.stateOfLua() ~= state.lua
end

return generators
