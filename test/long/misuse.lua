-- th test/long/misuse.lua CALLS [SEED]
-- Calls every public function and method with senseless arguments, and with what earlier calls have
-- made. It works in a temporary folder, where after a crash the first line of `latest` names the
-- call.
package.path = paths.cwd() .. '/?.lua;' .. package.path
local names = require 'tools.manual.names'()
local draw = require 'test.support.draw'
local ffi = require 'ffi'
local misuse = require 'test.support.misuse'
local sequence = require 'test.support.sequences'
local shell = require 'test.support.shell'

ffi.cdef 'unsigned alarm(unsigned seconds);'

local CALLS, SEED, PATIENCE = tonumber(arg[1]), tonumber(arg[2]) or 1, 120

-- stylua: ignore
local SPARED = {
   -- These run programs, reach the network, or delete.
   '^gnuplot', 'PipeFile', 'execute$', '^sys%.l+[sa]?$', 'display$', 'window$', '^graph%.dot$',
   'Logger%.plot$', '^torch%.hub', '^vision%.models', '^paths%.rm',
   -- These wait, as they are meant to.
   'sleep$', '%.wait$', '%.lock$',
   -- These change the process: its classes, its globals or its settings.
   'class$', 'metatable$', 'include$', 'require$', '^torch%.set[den]', '^xlua%.clear',
   'hessian%.enable$', 'setDebug$', 'CmdLine%.log$',
   -- These take raw pointers.
   'pushudata$', '%.retain$', '%.free$',
}

local function isSpared(name)
   for _, pattern in ipairs(SPARED) do
      if name:find(pattern) then return true end
   end
end

local function dataset()
   return { size = function() return 3 end, get = function(_, i) return torch.ones(3), i end }
end

local function layer() return nn.Sequential():add(nn.Linear(3, 3)):add(nn.Tanh()) end

local function calledGraph()
   local graph = nn.Graph(layer())
   graph(torch.ones(3, 3))
   return graph
end

-- Sound objects, which few senseless calls would make.
local OBJECTS = {
   dataset,
   layer,
   calledGraph,
   function() return nn.Graph(nn.functional.mul) end,
   function() return nn.MSECriterion() end,
   function() return nn.Identity()() end,
   function() return optim.SGD(layer():requireGrad()) end,
   function() return torch.DataLoader(dataset()) end,
   function() return torch.ByteTensor(3, 5, 4):fill(9) end,
   function() return torch.MemoryFile() end,
   function() return 'file' end,
   function()
      return function(x) return torch.ones(3):sum(), x end
   end,
}

local made, recent = {}, {} -- the latest object of each class, and the latest few of any

local function isSmall(value) return not torch.isTensor(value) or value:nElement() < 1e4 end

local function remember(object)
   if not torch.typename(object) or not isSmall(object) or torch.isStorage(object) then return end
   local class = getmetatable(object)
   while class and class.__typename do
      made[class.__typename], class = object, getmetatable(class)
   end
   recent[draw.integer(1, math.min(#recent + 1, 8))] = object
end

local function anyArgument(tensors, numbers)
   local chance = draw.number(0, 1)
   if chance > 0.2 then return misuse.anyValue(tensors, numbers) end
   local object = draw.oneOf(recent)
   if chance < 0.1 or not (object and isSmall(object)) then
      object = draw.oneOf(OBJECTS)()
      remember(object)
   end
   return object, torch.type(object)
end

local function lookUp(name)
   local value = package.loaded
   for key in name:gmatch('[^.]+') do
      value = type(value) == 'table' and value[key]
   end
   return value
end

local function receiverOf(owner)
   if owner == 'torch.Storage' then return torch.DoubleStorage(4):fill(1) end
   if owner:find('Tensor$') then return (misuse.anyValue(1, 0)) end
   return made[owner]
end

local called = {}

local function call(name)
   local owner, key = name:match('^(.*)%.(.-)$')
   local receiver = draw.number(0, 1) < 0.9 and receiverOf(owner) or nil
   local holder = receiver or torch.getmetatable(owner) or lookUp(owner)
   local work = holder and type(holder) ~= 'function' and holder[key]
   if not misuse.isCallable(work) then return end
   local values, shown, first = { receiver }, { receiver and 'self' }, receiver and 2 or 1
   local leading = key:find('^%u') and 0 or draw.integer(0, 2)
   local last = first - 1 + leading + draw.integer(0, 4)
   for i = first, last do
      local isLeading = i < first + leading
      values[i], shown[i] = anyArgument(isLeading and 0.9 or 0.15, isLeading and 0.02 or 0.6)
   end
   local described = ('%s(%s)'):format(name, table.concat(shown, ', '))
   local ok, result = misuse.attempt(described, work, unpack(values, 1, last))
   if ok then remember(result) end
   called[name] = true
end

local folder = shell.folder()
assert(require('lfs').chdir(folder))
local latest = assert(io.open('latest', 'w'))

-- The JIT compiler stays on, so only a signal can end a call that never returns.
function misuse.trace(described)
   latest:seek('set')
   latest:write(described, '\n')
   latest:flush()
   ffi.C.alarm(PATIENCE)
end

io.stderr:write(folder, '\n')
rawset(os, 'exit', function() error('the program would have ended') end)
draw.seed(SEED)
torch.manualSeed(SEED)
while misuse.calls < CALLS do
   for _, name in ipairs(names) do
      if not isSpared(name) then call(name) end
   end
   for _ = 1, 25 do
      sequence(40)
   end
   misuse.layers(1)
end
paths.rmall(folder, 'yes')
io.stderr:write(
   ('\n%d calls of %d functions\n'):format(misuse.calls, require('pl.tablex').size(called))
)
