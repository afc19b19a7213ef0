---HTTP, by the program curl. It gets its orders from memory, so that no command line shows a token,
---and hands the body over a pipe, so that a curl which outlives this process can spoil no file.
local Failure = require 'torch.hub.internal.Failure'
local names = require 'torch.hub.internal.names'
local paths = require 'paths'
local posix = require 'torch.hub.internal.posix'
local tablex = require 'pl.tablex'

local http = {}

---@class torch.hub.Request
---@field url string
---@field timeout integer the seconds of silence that end it
---@field token? string sent only to the scheme, host and port of `url`
---@field head? boolean whether only the headers are wanted
---@field from? integer the offset of the first byte that is wanted

---@class torch.hub.Response
---@field status integer
---@field headers table<string, string> by names in lower case
---@field url string the one that answered
---@field first string the start of the body
---@field read fun(): string? more of the body, or nil after its end. Throws if it broke off
---@field hops table<string, string>[] the headers of each redirect, and then its own

local MOST_REDIRECTS = 20

---Those of curl's exit codes that blame the network rather than the request.
local PASSING = tablex.makeset { 5, 6, 7, 16, 18, 28, 35, 52, 55, 56, 92 }
local NO_SUCH_FILE = 37

-- A user's .curlrc may name a proxy or a certificate, but must not change what comes back.
local COMMAND = 'exec <%s 2>%s; echo $$ >&2; exec curl --config - --dump-header %s --globoff '
   .. '--silent --no-show-error --no-verbose --no-buffer --no-include --no-location --no-fail '
   .. '--compressed --retry 0 --suppress-connect-headers '
   .. "--write-out '%%{stderr}curl ended: %%{exitcode} %%{errormsg}'"

---@param request torch.hub.Request
local function writeOrders(file, request)
   local function order(name, value)
      file:write(('%s = "%s"\n'):format(name, (tostring(value):gsub('[\\"]', '\\%0'))))
   end
   order('url', names.escape(request.url, '[%c \128-\255]'))
   order('connect-timeout', request.timeout)
   order('speed-time', request.timeout)
   order('speed-limit', 1)
   order('header', 'Accept-Encoding: identity')
   if request.token then order('header', 'Authorization: Bearer ' .. request.token) end
   if request.from then order('header', ('Range: bytes=%.0f-'):format(request.from)) end
   if request.head then
      file:write('head\n')
      order('max-time', request.timeout)
   end
   file:flush()
end

local function contents(file)
   file:seek('set')
   return file:read('*a')
end

---The last whole block of headers, since "100 Continue" and the like come before it.
local function parse(text)
   local status, headers, pending
   for line in text:gmatch('([^\n]*)\n') do
      local name, value = line:match('^([%w-]+):%s*(.*)')
      if line:find('^HTTP/') then
         pending = { status = tonumber(line:match(' (%d+)')), headers = {} }
      elseif pending and name then
         pending.headers[name:lower()] = value:match('^.*%S') or ''
      elseif pending and not line:find('%S') then
         status, headers, pending = pending.status, pending.headers, nil
      end
   end
   return status, headers or {}
end

local function checkEnd(report)
   local code, message = contents(report):match('curl ended: (%d+) (.*)')
   if not code then Failure.throw({}, 'curl was stopped, or is older than version 7.75') end
   code = tonumber(code)
   if code == 0 then return end
   Failure.throw({ passing = PASSING[code], absent = code == NO_SUCH_FILE }, '%s', message)
end

---Runs curl once, and stops it as soon as `receive` returns.
local function exchange(request, receive)
   local orders, report, dump = posix.memoryFile(), posix.memoryFile(), posix.memoryFile()
   writeOrders(orders, request)
   local command = COMMAND:format(posix.pathOf(orders), posix.pathOf(report), posix.pathOf(dump))
   local pipe = assert(io.popen(command))
   local function stop()
      local process = tonumber(contents(report):match('^(%d+)\n'))
      if process then posix.kill(process) end
      for _, file in ipairs { pipe, orders, report, dump } do
         file:close()
      end
   end
   local function read() return posix.readSome(pipe) or checkEnd(report) end
   return Failure.finally(stop, function()
      local first = posix.readSome(pipe)
      local status, headers = parse(contents(dump))
      if not status and not first then checkEnd(report) end
      -- A file: URL has no status.
      return receive { status = status or 200, headers = headers, first = first or '', read = read }
   end)
end

local DEFAULT_PORTS = { http = ':80$', https = ':443$' }

local function originOf(url)
   local scheme, authority = url:lower():match('^(%a+)://([^/?#]*)')
   return DEFAULT_PORTS[scheme] and scheme .. '://' .. authority:gsub(DEFAULT_PORTS[scheme], '')
end

local function resolve(base, location)
   if location:find('^%a[%w+.-]*:') then return location end
   local kept = location:find('^//') and '^%a+:'
      or location:find('^/') and '^%a+://[^/?#]*'
      or location:find('^?') and '^[^?#]*'
      or '^[^?#]*/'
   return base:match(kept) .. location
end

local REDIRECTS = tablex.makeset { 301, 302, 303, 307, 308 }

---Makes a request, follows redirects, and gives what `receive` makes of the response.
---@param request torch.hub.Request
---@param receive fun(response: torch.hub.Response): any
---@return any
function http.request(request, receive)
   if not paths.findprogram('curl') then Failure.throw({}, 'the program curl is not installed') end
   local hop, hops = tablex.copy(request), {}
   for _ = 0, MOST_REDIRECTS do
      local location
      local result = exchange(hop, function(response)
         table.insert(hops, response.headers)
         response.hops, response.url = hops, hop.url
         location = REDIRECTS[response.status] and response.headers.location
         return not location and receive(response)
      end)
      if not location then return result end
      hop.url = resolve(hop.url, location)
      local origin = originOf(hop.url)
      if not origin then Failure.throw({}, 'the server redirects to something other than HTTP') end
      hop.token = origin == originOf(request.url) and request.token or nil
   end
   Failure.throw({}, 'the server redirects more than %d times', MOST_REDIRECTS)
end

return http
