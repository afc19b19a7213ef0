---Reads a connection file, and refuses one that would let others run code.
local json = require 'th.kernel.json'
local utf8 = require 'torch.internal.utf8'

local CHANNELS = { 'shell', 'control', 'stdin', 'iopub', 'hb' }
local LARGEST_FILE, LAST_PORT = 2 ^ 20, 65535

---@class th.kernel.Connection
---@field addresses table<string, string> ZeroMQ's, by channel
---@field key string signs the messages
---@field secret? string encrypts them

---The start of a TCP address, if the host is this machine alone. No name is looked up.
local function loopback(ip)
   if ip == 'localhost' then return 'tcp://127.0.0.1:' end
   if ip == '::1' or ip == '[::1]' then return 'tcp://[::1]:' end
   return ip:find('^127%.%d+%.%d+%.%d+$') and 'tcp://' .. ip .. ':'
end

local function addressesIn(settings, refuse)
   local transport, ip = settings.transport or 'tcp', settings.ip
   if transport ~= 'tcp' and transport ~= 'ipc' then
      refuse('the transport must be "tcp" or "ipc", not %s', json.encode(transport))
   end
   if type(ip) ~= 'string' or ip:find('%z') then refuse('it has no ip') end
   local start = transport == 'ipc' and 'ipc://' .. ip .. '-' or loopback(ip)
   if not start then
      refuse('the kernel listens only on loopback, such as 127.0.0.1, not on %s', json.encode(ip))
   end
   local addresses = {}
   for _, channel in ipairs(CHANNELS) do
      local port = settings[channel .. '_port']
      if type(port) ~= 'number' or port % 1 ~= 0 or port < 1 or port > LAST_PORT then
         refuse('%s_port must be a number from 1 to %d', channel, LAST_PORT)
      end
      addresses[channel] = start .. port
   end
   return addresses
end

---@param path string
---@return th.kernel.Connection
return function(path)
   local function refuse(cause, ...) error(path .. ': ' .. cause:format(...), 0) end
   local file, problem = io.open(path, 'rb')
   if not file then error('cannot open the connection file ' .. problem, 0) end
   local text, failure = file:read(LARGEST_FILE)
   file:close()
   local settings, fault = json.decode(utf8.unmarked(text or ''))
   if not settings then
      error(('%s: not a connection file: %s'):format(path, failure or fault), 0)
   end
   if type(settings.key) ~= 'string' or settings.key == '' then
      refuse('it has no key, and the kernel takes only signed messages')
   end
   local scheme, secret = settings.signature_scheme or 'hmac-sha256', settings.curve_secretkey
   if scheme ~= 'hmac-sha256' then
      refuse('the signature_scheme must be "hmac-sha256", not %s', json.encode(scheme))
   end
   if secret and (type(secret) ~= 'string' or #secret ~= 40) then
      refuse('the curve_secretkey must be 40 characters')
   end
   return { addresses = addressesIn(settings, refuse), key = settings.key, secret = secret }
end
