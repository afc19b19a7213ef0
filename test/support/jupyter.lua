-- A front end of the Jupyter kernel, over sockets in a folder. Nothing sleeps: each step waits for
-- its message.
local cjson = require 'cjson'
local ffi = require 'ffi'
local native = require 'th.kernel.native'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

ffi.cdef [[
void *zmq_ctx_new(void);
int zmq_ctx_term(void *context);
void *zmq_socket(void *context, int type);
int zmq_setsockopt(void *socket, int option, const void *value, size_t length);
int zmq_connect(void *socket, const char *address);
int zmq_close(void *socket);
int zmq_send(void *socket, const char *bytes, size_t length, int flags);
int zmq_recv(void *socket, char *bytes, size_t room, int flags);
]]

local zmq = ffi.load('zmq')
local SUB, DEALER, SNDMORE = 2, 5, 2
local SUBSCRIBE, LINGER, RECONNECT_IVL, RCVTIMEO = 6, 17, 18, 27
local ROOM, KEY = 2 ^ 20, 'a key'
local PORTS = { shell = 1, control = 2, stdin = 3, iopub = 4, hb = 5 }

local buffer = ffi.new('char[?]', ROOM)

local FrontEnd = {}
FrontEnd.__index = FrontEnd

-- The frames of a request, signed with the kernel's key or with `key`.
function FrontEnd:compose(kind, content, key)
   self.count = self.count + 1
   local header = cjson.encode { msg_id = tostring(self.count), msg_type = kind }
   local parts = { header, '{}', '{}', cjson.encode(content) }
   return { '<IDS|MSG>', native.sign(key or KEY, unpack(parts)), unpack(parts) }
end

function FrontEnd:send(frames, channel)
   for i, frame in ipairs(frames) do
      zmq.zmq_send(self[channel or 'shell'], frame, #frame, i < #frames and SNDMORE or 0)
   end
end

-- The content of a channel's next message, with its `type` and the `parent`'s number.
function FrontEnd:receive(channel)
   local function frame()
      local length = zmq.zmq_recv(self[channel], buffer, ROOM, 0)
      return ffi.string(buffer, assert(length >= 0 and length <= ROOM and length, 'no message'))
   end
   repeat
   until frame() == '<IDS|MSG>'
   local signature, header, parent, metadata, text = frame(), frame(), frame(), frame(), frame()
   assert(signature == native.sign(KEY, header, parent, metadata, text), 'a wrong signature')
   local content = cjson.decode(text)
   content.type, content.parent =
      cjson.decode(header).msg_type, tonumber(cjson.decode(parent).msg_id)
   return content
end

-- The reply to the last request, and the outputs that it has yet to give.
function FrontEnd:finish()
   local outputs, reply = {}, self:receive('shell')
   repeat
      local message = self:receive('iopub')
      local isOurs = message.parent == self.count
      if isOurs and message.type ~= 'status' and message.type ~= 'execute_input' then
         table.insert(outputs, message)
      end
   until isOurs and message.execution_state == 'idle'
   return reply, outputs
end

function FrontEnd:ask(kind, content)
   self:send(self:compose(kind, content))
   return self:finish()
end

function FrontEnd:run(code) return self:ask('execute_request', { code = code }) end

-- The text of a cell's result.
function FrontEnd:value(code)
   local _, outputs = self:run(code)
   return outputs[#outputs].data['text/plain']
end

-- Shuts the kernel down, and gives what it has logged, with its exit status.
function FrontEnd:close()
   self:send(self:compose('shutdown_request', { restart = false }), 'control')
   local log = self.process:read('*a')
   self.process:close()
   for _, channel in ipairs { 'shell', 'control', 'iopub' } do
      zmq.zmq_close(self[channel])
   end
   zmq.zmq_ctx_term(self.context)
   return log
end

local function connect(context, type, address)
   local socket = zmq.zmq_socket(context, type)
   for option, value in pairs { [LINGER] = 0, [RECONNECT_IVL] = 5, [RCVTIMEO] = 30000 } do
      zmq.zmq_setsockopt(socket, option, ffi.new('int[1]', value), ffi.sizeof('int'))
   end
   if type == SUB then zmq.zmq_setsockopt(socket, SUBSCRIBE, '', 0) end
   assert(zmq.zmq_connect(socket, address) == 0)
   return socket
end

-- Starts a kernel in `folder`, and waits for its welcome.
return function(folder)
   local settings = { transport = 'ipc', ip = folder .. '/socket', key = KEY }
   for channel, port in pairs(PORTS) do
      settings[channel .. '_port'] = port
   end
   assert(utils.writefile(folder .. '/connection.json', cjson.encode(settings)))
   local command = 'cd %s; timeout -s KILL 60 %s --kernel connection.json 2>&1; echo status $?'
   local self = setmetatable({ count = 0, context = zmq.zmq_ctx_new() }, FrontEnd)
   self.process = io.popen(command:format(utils.quote_arg(folder), utils.quote_arg(shell.TH)))
   for channel, type in pairs { shell = DEALER, control = DEALER, iopub = SUB } do
      self[channel] =
         connect(self.context, type, ('ipc://%s-%d'):format(settings.ip, PORTS[channel]))
   end
   repeat
   until self:receive('iopub').type == 'iopub_welcome'
   return self
end
