---Turns an entry into a function that returns the values to show: those of its last expression.

-- The last statement of an entry is looked for among this many.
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

local DEPTHS = { ['('] = 1, ['{'] = 1, ['['] = 1, [')'] = -1, ['}'] = -1, [']'] = -1 }

---Where a statement may start, outside all brackets: at a name, and with `anyStart` at whatever
---follows a line's end, a `;` or an `end`.
---@return integer[]
local function startsIn(outline, anyStart)
   local starts, depth, previous, at = {}, 0, '', 1
   while outline:find('%S', at) do
      local space, position = outline:match('^(%s*)()', at)
      local token = outline:match('^[%w_]+', position)
         or outline:match('^"+', position)
         or outline:sub(position, position)
      local isApart = previous == ';' or previous == 'end' or space:find('\n')
      local mayStart = token:find('^[%a_]') or anyStart and isApart
      local mayEnd = previous:find('[%w_)}%]";]$') or previous == '.' and space ~= '' -- not `1.e5`
      if depth == 0 and mayEnd and mayStart then starts[#starts + 1] = position end
      depth, previous, at = depth + (DEPTHS[token] or 0), token, position + #token
   end
   return starts
end

---The entry with `return` before its last statement, if that is an expression.
---@param starts integer[]
---@return function?
local function returningLast(code, name, starts)
   for i = #starts, math.max(#starts - MOST_SPLITS, 1), -1 do
      local head, tail = code:sub(1, starts[i] - 1), code:sub(starts[i])
      local chunk = loadstring('return ' .. tail)
         and loadstring(head)
         and returning(head, tail, name)
      if chunk then return chunk end
   end
end

---@param entry string as `th.repl.scan` gives it
---@param outline string likewise
---@param name string what errors call it
---@return function? chunk
---@return string? problem
---@return boolean? isUnfinished whether more lines may mend that
return function(entry, outline, name)
   local code = entry .. '\n'
   local expression, asExpression = returning('', code, name)
   if expression then return expression end
   local statements, asStatements = loadstring(code, name)
   -- In valid code, a line that starts with anything but a name may continue the one before.
   local chunk = returningLast(code, name, startsIn(outline, not statements)) or statements
   if chunk then return chunk end
   local function endsEarly(problem) return problem:find("'<eof>'$") ~= nil end
   return nil, asStatements, endsEarly(asStatements) or endsEarly(asExpression)
end
