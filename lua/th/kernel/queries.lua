---What a front end asks about code that is being typed. Its cursor counts characters, not bytes.
local complete = require 'th.repl.complete'
local entries = require 'th.repl.entries'
local json = require 'th.kernel.json'

local queries = {}

local CHARACTER, INDENT = '[^\128-\191][\128-\191]*', '   '

local function lengthOf(text) return select(2, text:gsub(CHARACTER, '')) end

---@return string before the cursor, which is at the end by default
---@return string after
local function split(request)
   local code, cursor = request.code, tonumber(request.cursor_pos) or math.huge
   local after = code:gsub(CHARACTER, '', math.max(math.min(cursor, #code), 0))
   return code:sub(1, #code - #after), after
end

---@param request { code: string }
---@return table reply
function queries.isComplete(request)
   local action, _, isUnfinished = entries.interpret(request.code, '=cell', print)
   if not isUnfinished then return { status = action and 'complete' or 'invalid' } end
   return { status = 'incomplete', indent = INDENT }
end

---@param request { code: string, cursor_pos?: integer }
---@return table reply
function queries.complete(request)
   local before = split(request)
   local _, choices, typed = complete(before)
   local cursor = lengthOf(before)
   return {
      status = 'ok',
      matches = json.list(choices),
      cursor_start = cursor - lengthOf(typed),
      cursor_end = cursor,
      metadata = {},
   }
end

---The name, such as `net.modules[1]:forward`, with which code ends.
local function lastName(code)
   local reversed = code:reverse():match('^%s*(.*)')
   local chain = reversed:gsub('%b][', function(index) return (index:gsub('[^%w_]', '\0')) end)
   local name = reversed:sub(1, #chain:match('^[%w_.:%z]*')):reverse():gsub('^.*%.%.', '')
   return name:find('^[%a_]') and name:gsub('[.:]$', '') or nil
end

---The function whose arguments are being typed.
local function callee(before)
   local depth = 0
   for position, bracket in before:reverse():gmatch('()([(){}])') do
      depth = depth + (bracket:find('[)}]') and 1 or -1)
      local name = depth < 0 and lastName(before:sub(1, #before - position))
      if name then return name end
      depth = math.max(depth, 0)
   end
end

---@param request { code: string, cursor_pos?: integer }
---@return table reply
function queries.inspect(request)
   local before, after = split(request)
   local touched = before .. after:match('^[%w_]*')
   local reply = { status = 'ok', found = false, data = {}, metadata = {} }
   local function try(name)
      if not name or reply.found then return end
      local text, found = require('th.repl.help')(name)
      if found then
         reply.found, reply.data['text/plain'] = true, text
      end
   end
   try(touched:sub(-1):find('%S') and lastName(touched))
   try(callee(before))
   return reply
end

return queries
