---What a cell shows, in order. Its writes are gathered, so that a flood makes few messages.
local channels = require 'th.kernel.channels'
local native = require 'th.kernel.native'
local system = require 'paths.internal.system'

local outputs = {}

local GATHER_SECONDS, GATHER_BYTES = 0.05, 2 ^ 20

-- The sockets get their turn after this many writes.
local MOST_WRITES = 256

-- A front end that has stopped reading must neither stop the cell nor fill the memory.
local LARGEST_BACKLOG = 256 * 2 ^ 20
local LEFT_OUT = '\nth: %d bytes of output were left out, as a front end was not reading\n'

local cell, isSilent = nil, false
local stream, pieces, size, due = nil, {}, 0, math.huge
local unfinished, leftOut = { stdout = '', stderr = '' }, 0

local function reportLoss()
   if leftOut == 0 then return end
   channels.publish('stream', { name = 'stderr', text = LEFT_OUT:format(leftOut) }, cell)
   leftOut = 0
end

local function publish(kind, content, bytes)
   if isSilent then return end
   if native.backlog() > LARGEST_BACKLOG then
      leftOut = leftOut + bytes
   else
      reportLoss()
      channels.publish(kind, content, cell)
   end
end

local function publishText(name, text)
   if text ~= '' then publish('stream', { name = name, text = text }, #text) end
end

---The start of a character that the next write may finish.
local function unfinishedEnd(text)
   local tail = text:sub(-3)
   return tail:match('[\194-\244]$')
      or tail:match('[\224-\244][\128-\191]$')
      or tail:match('[\240-\244][\128-\191][\128-\191]$')
      or ''
end

local function flush()
   if not stream then return end
   local text = unfinished[stream] .. table.concat(pieces)
   unfinished[stream] = unfinishedEnd(text)
   publishText(stream, text:sub(1, #text - #unfinished[stream]))
   stream, pieces, size, due = nil, {}, 0, math.huge
end

---Takes what has been written, and publishes what has waited long enough.
---@param milliseconds integer how long to wait for each write
function outputs.gather(milliseconds)
   for _ = 1, MOST_WRITES do
      local name, bytes = native.output(milliseconds)
      if not name then break end
      if name ~= stream or size >= GATHER_BYTES then flush() end
      if not stream then due = system.steadyTime() + GATHER_SECONDS end
      stream, pieces[#pieces + 1], size = name, bytes, size + #bytes
      if outputs.patience() == 0 then break end
   end
   if outputs.patience() == 0 then flush() end
end

---@return number seconds until `gather` has something to publish
function outputs.patience() return math.max(due - system.steadyTime(), 0) end

---Publishes all that has been written.
function outputs.settle()
   flush()
   outputs.gather(0)
   flush()
end

---Publishes a message of the cell's, after the text that came before it.
---@param kind string
---@param content string JSON
function outputs.add(kind, content)
   outputs.settle()
   if kind:find('display_data$') then return publish(kind, content, #content) end
   if not isSilent then channels.publish(kind, content, cell) end
end

---Ends the cell's output. What a program in the background writes later still goes there.
function outputs.finish()
   outputs.settle()
   for name, bytes in pairs(unfinished) do
      publishText(name, bytes)
      unfinished[name] = ''
   end
   reportLoss()
   isSilent = false
end

---@param request th.kernel.Message the cell whose output follows
---@param silent boolean whether it shows nothing
function outputs.begin(request, silent)
   outputs.settle()
   cell, isSilent = silent and cell or request, silent
end

return outputs
