---Random streams that depend on a place in the data, and not on the thread that gets there.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local generators = require 'torch.internal.generators'
local torch = require 'torch.internal.package'

local seeds = {}

local Word = ffi.typeof('uint64_t') --[[@as any]]

local function join(high, low) return bit.lshift(Word(high), 32) + low end

local STEP = join(0x9e3779b9, 0x7f4a7c15)
local FIRST, SECOND = join(0xbf58476d, 0x1ce4e5b9), join(0x94d049bb, 0x133111eb)

---One step of SplitMix64, after which every bit of `state` and `number` has had its say.
local function mix(state, number)
   local x = state + ffi.cast('int64_t', number) + STEP
   x = bit.bxor(x, bit.rshift(x, 30)) * FIRST
   x = bit.bxor(x, bit.rshift(x, 27)) * SECOND
   return bit.bxor(x, bit.rshift(x, 31))
end

---The generators that came to this worker with the dataset, and a number that tells them apart.
---@type table<torch.Generator, integer>
local adopted = {}

---Has `plant` seed those too. Each worker has a copy of them, and would otherwise repeat the draws
---of the others and of the last epoch.
function seeds.adoptGenerators()
   for generator in pairs(generators.arrived) do
      adopted[generator] = torch.random(generator)
   end
end

---Seeds this thread's generator, and `math.random`. The index tells apart processes that share a
---seed, and the position the visits to one sample. Both are 0 for the order of the epoch.
---@param seed integer
---@param epoch integer
---@param position integer
---@param index integer
function seeds.plant(seed, epoch, position, index)
   local word = mix(mix(mix(mix(Word(), seed), epoch), position), index)
   TH.C.TH_manualSeed(nil, bit.rshift(word, 32))
   math.randomseed(tonumber(bit.rshift(word, 11)) --[[@as integer]])
   for generator, number in pairs(adopted) do
      TH.C.TH_manualSeed(generator, bit.rshift(mix(word, number), 32))
   end
end

local function restore(ours, luas, ok, ...)
   torch.setRNGState(ours)
   generators.restoreLua(luas)
   if not ok then error((...), 0) end
   return ...
end

---Calls `work(...)`, and puts both streams back as they were.
---@param work function
---@param ... any
---@return any ...
function seeds.aside(work, ...)
   return restore(torch.getRNGState(), generators.stateOfLua(), pcall(work, ...))
end

return seeds
