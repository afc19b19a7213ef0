---The cells that have run since the kernel started.
local json = require 'th.kernel.json'

local history = {}

local SESSION = 1

---@type { number: integer, code: string, output?: string }[]
local records = {}

---@param code string
---@return { output?: string } record to be given the cell's result
function history.add(code)
   records[#records + 1] = { number = #records + 1, code = code }
   return records[#records]
end

---@return fun(record: table): any
local function filterFor(request)
   local kind = request.hist_access_type
   if kind == 'tail' then
      return function() return true end
   elseif kind == 'range' then
      local session, start = tonumber(request.session) or 0, tonumber(request.start) or 1
      local stop = (session == 0 or session == SESSION) and (tonumber(request.stop) or math.huge)
      return function(record) return stop and record.number >= start and record.number < stop end
   elseif kind == 'search' then
      local pattern, seen = type(request.pattern) == 'string' and request.pattern or '*', {}
      return function(record)
         local isRepeat = request.unique == true and seen[record.code]
         seen[record.code] = true
         return not isRepeat and require('pl.dir').fnmatch(record.code, pattern)
      end
   end
   error('hist_access_type must be "range", "tail" or "search"', 0)
end

---@param request table
---@return table reply
function history.answer(request)
   local accepts, newestFirst, found = filterFor(request), {}, {}
   local most = request.hist_access_type ~= 'range' and tonumber(request.n) or math.huge
   for i = #records, 1, -1 do
      if #newestFirst < most and accepts(records[i]) then table.insert(newestFirst, records[i]) end
   end
   for i = #newestFirst, 1, -1 do
      local record = newestFirst[i]
      local both = request.output == true and { record.code, record.output or json.null }
      table.insert(found, { SESSION, record.number, both or record.code })
   end
   return { status = 'ok', history = json.list(found) }
end

return history
