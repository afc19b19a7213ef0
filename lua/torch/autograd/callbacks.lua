---The Lua functions that nodes of the tape stand for. Each is kept for as long as its node lives.
local TH = require 'torch.internal.TH'

local C = TH.C

local callbacks = {}

---How many functions have been added so far.
callbacks.added = 0

---By id: the THCallbacks, the functions, and for hooks the tensors that they were registered on.
local tickets, functions, owners = {}, {}, setmetatable({}, { __mode = 'v' })

---Hooks that refer to their own tensors go only in `TH.collect`, so a pile of hooks calls for one.
local FEWEST_HOOKS = 1024
local hooksBeforeCollection = FEWEST_HOOKS

---Forgets a function. If it is a hook, that removes it.
---@param id integer
function callbacks.remove(id)
   local ticket = tickets[id]
   tickets[id], functions[id], owners[id] = nil, nil, nil
   if ticket then C.TH_releaseCallback(ticket) end
end

---Whether a function is still kept for a node.
---@param id integer
---@return boolean
function callbacks.inUse(id) return tickets[id] ~= nil and C.TH_callbackInUse(tickets[id]) end

---Forgets the functions whose nodes have gone.
local function sweep()
   for id, ticket in pairs(tickets) do
      if not C.TH_callbackInUse(ticket) then callbacks.remove(id) end
   end
end

-- In a finaliser, LuaJIT 2.1 of 2022 can enter a compiled `pairs` loop again and again for ever.
jit.off(sweep)

local sweeping = false

---Sweeps after each cycle of the collector, while any function is left.
local function sweepSoon()
   sweeping = true
   getmetatable(newproxy(true)).__gc = function()
      sweep()
      sweeping = false
      if next(tickets) then sweepSoon() end
   end
end

---@param ticket any a THCallback *, which this takes over
---@param f function
---@param owner? torch.Tensor the tensor of a hook
---@return integer id
function callbacks.add(ticket, f, owner)
   local id = tonumber(C.TH_callbackId(ticket)) --[[@as integer]]
   tickets[id], functions[id], owners[id] = ticket, f, owner
   callbacks.added = callbacks.added + 1
   if not sweeping then sweepSoon() end
   if owner then hooksBeforeCollection = hooksBeforeCollection - 1 end
   if hooksBeforeCollection == 0 then TH.collect() end
   return id
end

---@param id any an int64_t
---@return function
function callbacks.get(id)
   local f = functions[tonumber(id)]
   if not f then TH.raise('backward: the graph has a Lua function that another thread made') end
   return f
end

-- The collector cannot see that a function is kept for a tensor's sake, so a hook that refers to
-- its own tensor would keep both for ever. For the length of a collection, in which no op can run,
-- a hook that only its tensor needs is therefore held by that tensor alone.

local function handOver(holders)
   for id, x in pairs(owners) do
      if tickets[id] and C.TH_ownsHook(x, tickets[id]) then
         if not holders[x] then debug.setfenv(x, { earlier = debug.getfenv(x), hooks = {} }) end
         holders[x], debug.getfenv(x).hooks[id], functions[id] = true, functions[id], nil
      end
   end
end

local function takeBack(holders)
   for x in pairs(holders) do
      local environment = debug.getfenv(x)
      for id, f in pairs(environment.hooks) do
         functions[id] = tickets[id] and f
      end
      debug.setfenv(x, environment.earlier)
   end
end

local function count()
   local total = 0
   for _ in pairs(tickets) do
      total = total + 1
   end
   return total
end

function TH.fullCollection()
   local holders, before = setmetatable({}, { __mode = 'k' }), count()
   handOver(holders)
   collectgarbage()
   takeBack(holders)
   sweep()
   hooksBeforeCollection = math.max(count(), FEWEST_HOOKS)
   if count() < before then collectgarbage() end -- What the forgotten functions held.
end

return callbacks
