---The fields of some tables, kept so that they can be put back.
local next = next

local snapshot = {}

---The fields of each table.
---@alias torch.internal.Snapshot table<table, table>

---A shallow copy without a metatable.
---@param holder table
---@return table
function snapshot.fieldsOf(holder)
   local fields = {}
   for key, value in next, holder do
      fields[key] = value
   end
   return fields
end

local fieldsOf = snapshot.fieldsOf

---Gives a table these fields, and no others.
---@param holder table
---@param fields table
function snapshot.assign(holder, fields)
   for key in next, holder do
      if fields[key] == nil then holder[key] = nil end
   end
   for key, value in next, fields do
      rawset(holder, key, value)
   end
end

local function hasMore(holder, most)
   for _ in next, holder do
      most = most - 1
      if most < 0 then return true end
   end
   return false
end

---The fields of `root`, and of the tables in it, to any depth.
---@param root table
---@param withObjects? boolean whether tables that have a metatable count too
---@param most? integer a table with more fields is left out, and so is any after so many tables
---@return torch.internal.Snapshot
function snapshot.take(root, withObjects, most)
   local taken, waiting, room = { [root] = fieldsOf(root) }, { root }, most or math.huge
   while waiting[1] do
      for _, value in next, table.remove(waiting) do
         local counts = type(value) == 'table' and (withObjects or not getmetatable(value))
         if counts and not taken[value] and room > 0 and not (most and hasMore(value, most)) then
            room = room - 1
            taken[value], waiting[#waiting + 1] = fieldsOf(value), value
         end
      end
   end
   return taken
end

---Gives each table the fields that the snapshot has, and the snapshot those that the table had.
---@param taken torch.internal.Snapshot
function snapshot.exchange(taken)
   for holder, fields in next, taken do
      taken[holder] = fieldsOf(holder)
      snapshot.assign(holder, fields)
   end
end

return snapshot
