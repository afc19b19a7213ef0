---What a captured function has changed in Lua. The capture undoes all of it, so one that fails
---leaves no trace, and each run does it again, with its own values for the tensors that are stored.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local handles = require 'torch.internal.handles'
local packing = require 'nn.graph.packing'

local C, next, kindOf = TH.C, next, handles.kindOf

local effects = {}

---A field or an upvalue that has changed.
---@class nn.graph.Change
---@field holder? nn.graph.Holder
---@field upvalue? nn.graph.Upvalue
---@field key any the field's, or the upvalue's name
---@field before any
---@field after any

---An assignment that a plan makes.
---@class nn.graph.Effect
---@field table? table
---@field upvalue? nn.graph.Upvalue
---@field key any
---@field value any
---@field skeleton? nn.graph.Skeleton stands for the value, if that has results of the run

local function differs(a, b) return not rawequal(a, b) and (a == a or b == b) end

---@param reach nn.graph.Reach
---@return nn.graph.Change[]
function effects.changes(reach)
   local list = {}
   local function note(holder, upvalue, key, before, after)
      if not differs(before, after) or reach:isSpy(after) then return end
      if holder and holder.isPackage and before == nil and not reach.written[key] then return end
      list[#list + 1] =
         { holder = holder, upvalue = upvalue, key = key, before = before, after = after }
   end
   for _, holder in ipairs(reach.holders) do
      local before, present = holder.before, holder.table
      for key, value in next, present do
         if not rawequal(before[key], value) then note(holder, nil, key, before[key], value) end
      end
      for key, value in next, before do
         if rawget(present, key) == nil then note(holder, nil, key, value, nil) end
      end
   end
   for _, upvalue in ipairs(reach.upvalues) do
      note(
         nil,
         upvalue,
         upvalue.name,
         upvalue.before,
         select(2, debug.getupvalue(upvalue.f, upvalue.index))
      )
   end
   return list
end

-- Compiled code would hold on to the closure, and so to all that was reached.
jit.off(effects.changes, false)

---@param change nn.graph.Change
---@return nn.graph.Effect
local function effectOf(change, value)
   local holder = change.holder
   return {
      table = holder and holder.table,
      upvalue = change.upvalue,
      key = change.key,
      value = value,
   }
end

---@param effect nn.graph.Effect
---@return any earlier
local function assign(effect, value)
   local upvalue = effect.upvalue
   local earlier
   if upvalue then
      earlier = select(2, debug.getupvalue(upvalue.f, upvalue.index))
      debug.setupvalue(upvalue.f, upvalue.index, value)
   else
      earlier = rawget(effect.table, effect.key)
      rawset(effect.table, effect.key, value)
   end
   return earlier
end

---@param changes nn.graph.Change[]
function effects.undo(changes)
   for _, change in ipairs(changes) do
      assign(effectOf(change), change.before)
   end
end

---@param list nn.graph.Effect[]
---@param outputs? torch.Tensor[] those of the run
function effects.apply(list, outputs)
   for i = 1, #list do
      local effect = list[i]
      if effect.skeleton then
         assign(effect, (packing.restore(effect.skeleton, assert(outputs))))
      else
         assign(effect, effect.value)
      end
   end
end

local function restore(list, earlier, ok, ...)
   for i, effect in ipairs(list) do
      assign(effect, earlier[i])
   end
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` with some assignments in force.
---@param list nn.graph.Effect[]
---@param f function
---@param ... any
---@return any ...
function effects.during(list, f, ...)
   if #list == 0 then return f(...) end
   local earlier = {}
   for i, effect in ipairs(list) do
      earlier[i] = assign(effect, effect.value)
   end
   return restore(list, earlier, pcall(f, ...))
end

---Whether a value holds a tensor that only a run can give values, and whether an object does. A
---table that was there before has its own changes.
---@param reach nn.graph.Reach
---@param anyNew? boolean whether any new tensor outside an object counts
---@return boolean holds
---@return boolean inObject
local function findPlaceholder(reach, value, seen, isInObject, anyNew)
   if kindOf(value) == 'tensor' then
      local isNew = anyNew and not isInObject and C.TH_isMadeInCapture(value)
      return isNew or C.TH_isPlaceholder(value), isInObject
   end
   if type(value) ~= 'table' or seen[value] then return false, false end
   seen[value], isInObject = true, isInObject or getmetatable(value) ~= nil
   local holds, known = false, reach.holderOf[value]
   for _, item in next, known and known.before or value do
      local found, inObject = findPlaceholder(reach, item, seen, isInObject, anyNew and not known)
      if found and inObject then return true, true end
      holds = holds or found
   end
   return holds, false
end

---Whether a change is to a layer's own notes, or to a counter that nothing reads.
---@param reach nn.graph.Reach
---@param change nn.graph.Change
local function isIncidental(reach, change)
   local key, holder = change.key, change.holder
   if not holder then return reach.counted[key] and not change.upvalue.isRead end
   if reach.counted[key] then return not reach.names[key] end
   return holder.isLayer and not (reach.written[key] or reach.names[key] or key == 'train')
end

---The plain values that the function has set so far, for a Lua function that it calls now.
---@param reach nn.graph.Reach
---@return nn.graph.Effect[]
function effects.soFar(reach)
   local list = {}
   for _, change in ipairs(effects.changes(reach)) do
      local isFree = change.holder and change.holder.free[change.key]
      if
         not (
            isFree
            or isIncidental(reach, change)
            or findPlaceholder(reach, change.after, {}, false)
         )
      then
         list[#list + 1] = effectOf(change, change.after)
      end
   end
   return list
end

---@param change nn.graph.Change
local function checkStored(change, inObject)
   local name = tostring(change.key)
   if inObject then
      TH.raise("nn.Graph: it cannot keep a new module or object in '%s'; make that first", name)
   elseif packing.isCaptured(change.before) then
      local owner = change.holder and change.holder.table.updateOutput and "a module's" or 'the'
      TH.raise(
         "nn.Graph: it cannot replace %s tensor '%s' that it reads; copy into that, or pass it as "
            .. 'an argument and return the new one',
         owner,
         name
      )
   end
end

---An assignment does not show if the value was there already. So a place that the function may set,
---and that has not changed, must have that value for the plan to serve.
---@param reach nn.graph.Reach
---@param changes nn.graph.Change[]
local function needUnchanged(reach, changes)
   local changed = {}
   for _, change in ipairs(changes) do
      local place = change.holder or change.upvalue --[[@as table]]
      changed[place] = changed[place] or {}
      changed[place][change.key] = true
   end
   for _, holder in ipairs(reach.holders) do
      for name in next, not classes.names[holder.table] and reach.written or {} do
         if not ((changed[holder] or {})[name] or reach.counted[name]) then
            holder.needed[name] = true
         end
      end
   end
   for _, upvalue in ipairs(reach.upvalues) do
      upvalue.isRead = upvalue.isRead or not (changed[upvalue] or reach.counted[upvalue.name])
   end
end

---Sorts the changes at the end of a capture.
---@param reach nn.graph.Reach
---@param changes nn.graph.Change[]
---@param outputs torch.Tensor[] gains the tensors that the function has stored
---@return nn.graph.Effect[] eachRun
---@return nn.graph.Effect[] once
function effects.sort(reach, changes, outputs)
   local eachRun, once = {}, {}
   needUnchanged(reach, changes)
   for _, change in ipairs(changes) do
      local holder, effect = change.holder, effectOf(change, change.after)
      if not (holder and holder.free[change.key]) then
         local isRemade = not (isIncidental(reach, change) or packing.isCaptured(change.before))
         local isStored, inObject = findPlaceholder(reach, change.after, {}, false, isRemade)
         if isStored then
            checkStored(change, inObject)
            effect.value, effect.skeleton = nil, packing.flattenInto(outputs, change.after)
            -- The next call must see that it holds a tensor, if a layer or a sum may read that.
            local isSum = reach.counted[change.key]
            if holder and (holder.isLayer or isSum) then holder.needed[change.key] = true end
            if change.upvalue and isSum then change.upvalue.isRead = true end
            eachRun[#eachRun + 1] = effect
         elseif isIncidental(reach, change) then
            if holder then holder.free[change.key] = true end
            once[#once + 1] = effect
         else
            eachRun[#eachRun + 1] = effect
         end
      end
   end
   return eachRun, once
end

return effects
