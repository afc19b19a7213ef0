---What a function in a file loads as when it must not run, or cannot. A stand-in raises when it is
---called, and holds what the file did, so that it can be written again.
local TH = require 'torch.internal.TH'

local next = next -- Programs use this global for variables of their own.

local standIns = {}

---@class torch.internal.Held
---@field code string bytecode
---@field upvalues { name: any, value: any, variable: table }[] those that functions share have the
---same `variable`
---@field file string where it came from
---@field isUntrusted boolean or else another Lua compiled it

local UNTRUSTED = 'this function from %s is not trusted to run; if you trust the file, load it '
   .. 'with { safe = false }, or set MOONFLOW_TRUST_FILES=1'
local FOREIGN =
   'this function from %s cannot run: it is bytecode for another version or build of Lua'

---A stand-in keeps all that it holds in its first upvalue, and is known by its code. The copy that
---another thread gets is therefore a stand-in too.
---@param held torch.internal.Held
---@return function
function standIns.new(held)
   return function()
      local complaint = held.isUntrusted and UNTRUSTED or FOREIGN
      TH.raise(complaint, held.file)
   end
end

local MODEL = debug.getinfo(standIns.new {} --[[@as any]], 'S')

---What a value holds, if it is a stand-in.
---@param value any
---@return torch.internal.Held?
function standIns.heldBy(value)
   local code = type(value) == 'function' and debug.getinfo(value, 'S')
   if code and code.source == MODEL.source and code.linedefined == MODEL.linedefined then
      return (select(2, debug.getupvalue(value, 1)))
   end
end

---Calls `work` while the stand-ins among the fields of some objects are taken out, so that it gets
---the methods of their classes. It is for a `read` method that calls others to finish an object.
---@param objects table[]
---@param work function
function standIns.setAside(objects, work)
   local taken = {}
   for _, object in ipairs(objects) do
      for key, value in next, object do
         if standIns.heldBy(value) then
            table.insert(taken, { object, key, value })
            rawset(object, key, nil)
         end
      end
   end
   local ok, problem = pcall(work)
   for _, field in ipairs(taken) do
      rawset(unpack(field))
   end
   if not ok then error(problem, 0) end
end

return standIns
