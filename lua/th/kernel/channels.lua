---The relay's five sockets, and the signed messages on them.
local json = require 'th.kernel.json'
local native = require 'th.kernel.native'
local system = require 'paths.internal.system'

local channels = {}

---The version of Jupyter's messaging specification.
channels.PROTOCOL = '5.5'

---@type table<string, lightuserdata>
channels.sockets = {}

local TYPES =
   { shell = 'router', control = 'router', stdin = 'router', iopub = 'publisher', hb = 'replier' }
local DELIMITER = '<IDS|MSG>'

-- After a restart, the last kernel's relay may have the addresses for a moment longer.
local ATTEMPTS, PAUSE_SECONDS = 20, 0.05

---@class th.kernel.Message
---@field channel string
---@field route string[] the sender, for ZeroMQ
---@field header string as it came, to be the parent of what it causes
---@field type string
---@field content string JSON

local sockets, key, session, count, seen = channels.sockets, '', native.newName(), 0, {}

local function listen(channel, address, secret)
   for attempt = 1, ATTEMPTS do
      local socket, problem = native.listen(TYPES[channel], address, secret)
      if socket then return socket end
      if attempt == ATTEMPTS then error(('cannot listen at %s: %s'):format(address, problem), 0) end
      system.sleep(PAUSE_SECONDS)
   end
end

---@param connection th.kernel.Connection
function channels.open(connection)
   key = connection.key
   for channel, address in pairs(connection.addresses) do
      sockets[channel] = listen(channel, address, connection.secret)
   end
end

---Sends what is left, and frees the addresses.
function channels.close() native.closeAll(sockets) end

local function newHeader(kind)
   local seconds, fraction = math.modf(system.wallTime())
   count = count + 1
   return json.encode {
      msg_id = session .. '_' .. count,
      session = session,
      username = 'moonflow',
      date = os.date('!%Y-%m-%dT%H:%M:%S', seconds) .. ('.%06dZ'):format(fraction * 1e6),
      msg_type = kind,
      version = channels.PROTOCOL,
   }
end

---@param channel string
---@param route string[]
---@param kind string
---@param content table|string or its JSON
---@param parent? th.kernel.Message
function channels.send(channel, route, kind, content, parent)
   content = type(content) == 'table' and json.encode(content) or content
   local parts = { newHeader(kind), parent and parent.header or '{}', '{}', content }
   local frames = { unpack(route) }
   for _, frame in ipairs { DELIMITER, native.sign(key, unpack(parts)), unpack(parts) } do
      table.insert(frames, frame)
   end
   native.write(sockets[channel], frames)
end

---Sends to every front end.
---@param kind string
---@param content table|string
---@param parent? th.kernel.Message
function channels.publish(kind, content, parent)
   channels.send('iopub', { kind }, kind, content, parent)
end

---@param request th.kernel.Message
---@param content table|string
function channels.reply(request, content)
   local kind = request.type:gsub('_request$', '_reply')
   channels.send(request.channel, request.route, kind, content, request)
end

---Nothing is parsed before its signature has been checked.
---@return th.kernel.Message? message
---@return string? fault
local function parse(channel, frames)
   local route = {}
   while frames[#route + 1] and frames[#route + 1] ~= DELIMITER do
      route[#route + 1] = frames[#route + 1]
   end
   local signature, header, parent, metadata, content = unpack(frames, #route + 2, #route + 6)
   if not content then return nil, 'lacks a part' end
   if not native.same(signature, native.sign(key, header, parent, metadata, content)) then
      return nil, 'is not signed with the key'
   end
   if seen[signature] then return nil, 'has come before' end
   seen[signature] = true
   local kind = (json.decode(header) or {}).msg_type
   if type(kind) ~= 'string' or not kind:find('^[%w_]+$') then return nil, 'has no type' end
   return { channel = channel, route = route, header = header, type = kind, content = content }
end

local isLogged = {}

---The next message of a channel. Each kind of fault is logged once, since anyone can cause them.
---@param channel string
---@return th.kernel.Message|false|nil message false if it was dropped, and nil if there is none
function channels.receive(channel)
   local frames = native.read(sockets[channel])
   if not frames then return nil end
   local message, fault = parse(channel, frames)
   if fault and not isLogged[fault] then
      isLogged[fault] = true
      io.stderr:write(('th: dropped a message that %s, as it will any others\n'):format(fault))
   end
   return message or false
end

---Answers the heartbeat.
function channels.echo()
   local frames = native.read(sockets.hb)
   if frames then native.write(sockets.hb, frames) end
end

---Tells a front end that has subscribed that it will miss nothing from now on.
function channels.welcome()
   local frames = native.read(sockets.iopub)
   local topic = frames and frames[1]:match('^\1(.*)')
   if topic then channels.send('iopub', { topic }, 'iopub_welcome', { subscription = topic }) end
end

return channels
