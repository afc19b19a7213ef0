---Turns an entry into a function that returns the values to show: those of its last expression.

-- The last statement of an entry is looked for among this many lines.
local MOST_SPLITS = 50

local function pass(...) return ... end

---Loads `head` followed by the return of `tail`. The values go through `pass`, as a tail call would
---take the entry's frame away from errors.
---@return function? chunk
---@return string? problem
local function returning(head, tail, name)
   local plain, problem = loadstring(head .. 'return ' .. tail, name)
   local framed = plain
      and loadstring(head .. 'return (...)(' .. tail:gsub(';%s*$', '\n') .. ')', name)
   return framed and function() return framed(pass) end or plain, problem
end

---The entry with `return` before its last statement, if that is an expression.
---@param start string a pattern for how that may start
---@return function?
local function returningLast(code, name, start)
   local splits = {}
   for position in code:gmatch('[\n;]()') do
      table.insert(splits, position)
   end
   for i = #splits, math.max(#splits - MOST_SPLITS, 1), -1 do
      local head, tail = code:sub(1, splits[i] - 1), code:sub(splits[i])
      local chunk = tail:find(start) and returning(head, tail, name)
      if chunk and loadstring(head) then return chunk end
   end
end

---@param entry string
---@param name string what errors call it
---@return function? chunk
---@return string? problem nil, too, if the entry is unfinished
return function(entry, name)
   local code = entry:gsub('^%s*=', '') .. '\n'
   local expression, asExpression = returning('', code, name)
   if expression then return expression end
   local statements, asStatements = loadstring(code, name)
   -- In valid code, a line that starts with anything but a name may continue the one before.
   local chunk = returningLast(code, name, statements and '^%s*[%a_]' or '%S') or statements
   if chunk then return chunk end
   for _, problem in ipairs { asStatements, asExpression } do
      if problem:find("'<eof>'$") then return nil, nil end
   end
   return nil, asStatements
end
