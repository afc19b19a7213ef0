-- What the specs of torch.hub stand in: a server with the model me/net, an empty cache, settings of
-- their own, and a clock that notes each wait in place of sleeping.
local ffi = require 'ffi'
local json = require 'cjson'
local shell = require 'test.support.shell'
local system = require 'paths.internal.system'
local utils = require 'pl.utils'

ffi.cdef [[
int hub_setenv(const char *name, const char *value, int replace) asm("setenv");
int hub_unsetenv(const char *name) asm("unsetenv");
]]

local C, sleep, quote =
   ffi.C, --[[@as any]]
   system.sleep,
   utils.quote_arg

local world = { OLD = ('a1'):rep(20), NEW = ('b2'):rep(20) }

-- Gives the first true result of `test`.
function world.await(test)
   for _ = 1, 6000 do
      local result = test()
      if result then return result end
      sleep(0.005)
   end
   error('it never happened')
end

local Server = {}
Server.__index = Server

function world.newServer()
   local folder = shell.folder()
   local self = setmetatable({ folder = folder }, Server)
   self.input =
      io.popen(('%s test/torch/hub/serve.lua %s'):format(quote(shell.TH), quote(folder)), 'w')
   self:reset()
   local function port() return (utils.readfile(folder .. '/port') or ''):match('(%d+)\n') end
   self.url = 'http://127.0.0.1:' .. world.await(port)
   return self
end

function Server:stop()
   self.input:close()
   paths.rmall(self.folder, 'yes')
end

function Server:reset()
   self.state = { refs = {}, commits = {} }
   self:meddle()
end

-- `meddler(request, reply, given)` runs in the server, and so has no upvalues. It changes the
-- reply, or returns another. The log starts again.
function Server:meddle(meddler, given)
   self.state.given = given
   local code = string.dump(meddler or function() end)
   utils.writefile(self.folder .. '/meddle', ('return loadstring(%q)'):format(code))
   utils.writefile(self.folder .. '/state.json', json.encode(self.state))
   utils.writefile(self.folder .. '/log', '')
end

function Server:publish(commit, files, branch)
   self.state.refs[branch or 'main'], self.state.commits[commit] = commit, {}
   for name, body in pairs(files) do
      utils.writefile(self.folder .. '/body', body)
      local hash = sys.execute('sha256sum ' .. quote(self.folder .. '/body')):match('%x+')
      self.state.commits[commit][name] = { body = body, hash = hash }
   end
   utils.writefile(self.folder .. '/state.json', json.encode(self.state))
end

function Server:requests(method)
   local requests = {}
   for line in io.lines(self.folder .. '/log') do
      local request = json.decode(line)
      if request.method == (method or request.method) then table.insert(requests, request) end
   end
   return requests
end

-- A meddler: the server has only GET and `main`, and sends no header of the hub's.
function world.mirror(request, reply)
   if request.method ~= 'GET' then return { status = 501, body = '' } end
   if not request.path:find('/main/') then return { status = 404, body = '' } end
   return { status = reply.status, body = reply.body }
end

local before = {}

function world.set(name, value)
   if before[name] == nil then before[name] = os.getenv(name) or false end
   return value and C.hub_setenv(name, value, 1) or C.hub_unsetenv(name)
end

-- torch.hub, as a new run of a program would find it.
function world.run()
   for _, name in ipairs { 'torch.hub.internal.Repository', 'torch.hub' } do
      package.loaded[name] = dofile(package.searchpath(name, package.path))
   end
   return require 'torch.hub'
end

-- Starts a program. Its `finish` gives what it printed.
function world.start(code)
   code = "local hub = require 'torch.hub' " .. code
   local pipe =
      assert(io.popen(('echo $$; exec %s -e %s 2>/dev/null'):format(quote(shell.TH), quote(code))))
   local program = { id = pipe:read('*l') }
   function program.finish() return pipe:read('*a'), pipe:close() end
   return program
end

function world.write(path, text)
   paths.mkdir(paths.dirname(path))
   assert(utils.writefile(path, text))
end

-- The files in the cache whose paths have this pattern.
function world.cached(pattern)
   local files = paths.dirp(world.cache) and require('pl.dir').getallfiles(world.cache) or {}
   return require('pl.tablex').filter(files, function(path) return path:find(pattern or '') end)
end

-- The bytes of a safetensors file.
function world.safetensors(tensors, metadata)
   torch.safetensors.save(world.root .. '/made', tensors, { metadata = metadata })
   return utils.readfile(world.root .. '/made', true)
end

local UNSET = [[HF_TOKEN HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HF_HOME HF_HUB_CACHE HF_HUB_OFFLINE
   HUGGINGFACE_HUB_CACHE TRANSFORMERS_OFFLINE HF_HUB_DISABLE_IMPLICIT_TOKEN HF_HUB_ETAG_TIMEOUT
   HF_HUB_DOWNLOAD_TIMEOUT CURL_HOME XDG_CONFIG_HOME]]

-- Sets all this up around each spec of the enclosing block.
function world.surround(setup, teardown, beforeEach, afterEach)
   local stderr = io.stderr
   setup(function() world.server = world.newServer() end)
   teardown(function() world.server:stop() end)
   beforeEach(function()
      world.root, world.waits, world.notices = shell.folder(), {}, io.tmpfile()
      world.caches = world.root .. "/it's a cache"
      world.cache = world.caches .. '/moonflow/hub'
      world.server:reset()
      for name in UNSET:gmatch('%S+') do
         world.set(name, nil)
      end
      world.set('HOME', world.root)
      world.set('XDG_CACHE_HOME', world.caches)
      world.set('HF_ENDPOINT', world.server.url)
      world.set('no_proxy', '127.0.0.1')
      rawset(io, 'stderr', world.notices)
      rawset(system, 'sleep', function(seconds) table.insert(world.waits, seconds) end)
   end)
   afterEach(function()
      rawset(io, 'stderr', stderr)
      rawset(system, 'sleep', sleep)
      for name, value in pairs(before) do
         world.set(name, value)
      end
      paths.rmall(world.root, 'yes')
   end)
end

return world
