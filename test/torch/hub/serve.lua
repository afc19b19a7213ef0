-- A hub on loopback: th serve.lua FOLDER. It writes its port to FOLDER/port, answers from
-- FOLDER/state.json, lets FOLDER/meddle change each reply, logs to FOLDER/log, and ends with its
-- input.
local ffi = require 'ffi'
local json = require 'cjson'
local utils = require 'pl.utils'

ffi.cdef [[
typedef struct { uint16_t family; uint8_t port[2], host[4], zero[8]; } Address;
typedef struct { int descriptor; short events, happened; } Watch;
int socket(int, int, int), bind(int, Address *, int), listen(int, int), accept(int, void *, void *);
int getsockname(int, Address *, int *), poll(Watch *, unsigned long, int), close(int);
long recv(int, void *, size_t, int), send(int, const void *, size_t, int);
]]
local C, folder =
   ffi.C, --[[@as any]]
   arg[1]
local AF_INET, SOCK_STREAM, POLLIN, MSG_NOSIGNAL = 2, 1, 1, 0x4000

local function readRequest(connection)
   local text, buffer = '', ffi.new('char[4096]')
   while not text:find('\r\n\r\n') do
      local count = C.recv(connection, buffer, 4096, 0)
      if count <= 0 then return nil end
      text = text .. ffi.string(buffer, count)
   end
   local request = {}
   request.method, request.path = text:match('^(%u+) (%S+)')
   for name, value in text:gmatch('\n([%w-]+): ([^\r]*)') do
      request[name:lower()] = value
   end
   return request
end

local function unescape(text)
   return (text:gsub('%%(%x%x)', function(hex) return string.char(tonumber(hex, 16)) end))
end

local function refusal(code, commit)
   return { status = 404, body = 'no', ['X-Error-Code'] = code, ['X-Repo-Commit'] = commit }
end

-- The hub's own answer. Fields with a capital are headers.
local function answer(request, state)
   local revision, name = request.path:match('^/me/net/resolve/([^/]+)/([^?]*)')
   if not revision then return refusal('RepoNotFound') end
   local commit = state.refs[unescape(revision)] or revision
   if not state.commits[commit] then return refusal('RevisionNotFound') end
   local file = state.commits[commit][unescape(name)]
   if not file then return refusal('EntryNotFound', commit) end
   local reply = { status = 200, body = file.body, ['X-Repo-Commit'] = commit }
   reply.ETag = '"' .. file.hash .. '"'
   reply['X-Linked-Etag'] = reply.ETag
   local from, size = tonumber((request.range or ''):match('%d+')), #file.body
   if from and from >= size then return { status = 416, body = '' } end
   if from then
      reply.status, reply.body = 206, file.body:sub(from + 1)
      reply['Content-Range'] = ('bytes %d-%d/%d'):format(from, size - 1, size)
   end
   return reply
end

-- With `cut`, only so many bytes of the body are sent. With `stall`, the connection stays open.
local function send(connection, request, reply)
   local lines = { ('HTTP/1.1 %d X'):format(reply.status), 'Content-Length: ' .. #reply.body }
   for name, value in pairs(reply) do
      if name:find('^%u') then table.insert(lines, name .. ': ' .. value) end
   end
   local body = request.method == 'HEAD' and '' or reply.body:sub(1, reply.cut)
   local text = table.concat(lines, '\r\n') .. '\r\n\r\n' .. body
   C.send(connection, text, #text, MSG_NOSIGNAL)
end

local function serve(connection)
   local request = readRequest(connection)
   if not request then return C.close(connection) end
   local log = assert(io.open(folder .. '/log', 'a+'))
   request.number = select(2, log:read('*a'):gsub('\n', '')) + 1
   log:write(json.encode(request), '\n')
   log:close()
   local state = json.decode(utils.readfile(folder .. '/state.json'))
   local reply = answer(request, state)
   reply = dofile(folder .. '/meddle')(request, reply, state.given) or reply
   send(connection, request, reply)
   if not reply.stall then C.close(connection) end
end

local listener = C.socket(AF_INET, SOCK_STREAM, 0)
local address = ffi.new('Address', { family = AF_INET, host = { 127, 0, 0, 1 } }) --[[@as any]]
assert(C.bind(listener, address, 16) == 0 and C.listen(listener, 16) == 0)
assert(C.getsockname(listener, address, ffi.new('int[1]', 16)) == 0)
utils.writefile(folder .. '/port', address.port[0] * 256 + address.port[1] .. '\n')

local watches = ffi.new('Watch[2]', { { listener, POLLIN }, { 0, POLLIN } }) --[[@as any]]
while C.poll(watches, 2, -1) > 0 and watches[1].happened == 0 do
   serve(C.accept(listener, nil, nil))
end
