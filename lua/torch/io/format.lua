---What the reader and the writer of Torch7's format share. `docs/files.md` describes the format.
local format = {}

---The number that precedes each value. Torch7 no longer writes the two older kinds of function.
format.tags = {
   NIL = 0,
   NUMBER = 1,
   STRING = 2,
   TABLE = 3,
   OBJECT = 4,
   BOOLEAN = 5,
   UNINDEXED_FUNCTION = 6,
   UNNAMED_FUNCTION = 7,
   FUNCTION = 8,
}

---The method by which a class reads or writes its own objects, if it has one.
---@param class table
---@param name 'read'|'write'
---@return function?
function format.methodOf(class, name)
   local method = class[name == 'read' and '__read' or '__write'] or class[name]
   if type(method) == 'function' then return method end
end

local MAX_DEPTH, LEVELS_PER_STACK = 100000, 200

local function rethrow(ok, result)
   if not ok then error(result, 0) end
   return result
end

---Calls `visit(walker, depth, value)`. A Lua stack holds a few thousand levels, fewer than a long
---chain of graph nodes has, so deep values go on in coroutines, each with a stack of its own.
---@param visit function
---@param walker { stream: any } a reader or a writer
---@param depth integer
---@param value any
---@return any
function format.descend(visit, walker, depth, value)
   if depth % LEVELS_PER_STACK ~= 1 or depth == 1 then return visit(walker, depth, value) end
   if depth > MAX_DEPTH then
      local hint = walker.stream.referenced and '' or '; a cycle needs a referenced file'
      walker.stream:refuse('values are nested deeper than the limit of %d%s', MAX_DEPTH, hint)
   end
   return rethrow(coroutine.resume(coroutine.create(visit), walker, depth, value))
end

return format
