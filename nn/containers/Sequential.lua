local dispatch = require 'nn.protocol.dispatch'
local errors = require 'nn.containers.internal.errors'
local given = require 'nn.containers.internal.given'
local passes = require 'nn.protocol.passes'
local rectified = require 'nn.containers.internal.rectified'
local tracking = require 'nn.protocol.tracking'

---Feeds each module's output to the next. `#net` is the number of modules.
---```lua
---local net = nn.Sequential(nn.Linear(4, 8), nn.Tanh()):add(nn.Linear(8, 2))
---print(#net, net:forward(torch.randn(5, 4)):size()) --> 3 {5, 2}
---```
---@class nn.Sequential: nn.Container
local Sequential, parent = torch.class('nn.Sequential', 'nn.Container')

Sequential.takesTables, Sequential.hasNoSettings, Sequential.needsModule = '...', true, true

---@param ... nn.Module|nn.Module[] its first modules, or a list of them
function Sequential:__init(...)
   parent.__init(self)
   given.add(self, Sequential, ...)
end

---A plain `luajit` ignores `__len` on tables, so there the array part is kept as long as the list
---of modules.
local function matchLength(self)
   local count = #self.modules
   if #self == count then return end
   for i = 1, math.max(#self, count) do
      if i > count then
         rawset(self, i, nil)
      else
         rawset(self, i, false)
      end
   end
end

---The ends of the chain are the container's own output and gradInput.
local function relink(self)
   local first, last = self.modules[1], self.modules[#self.modules]
   self.gradInput = first and first.gradInput or not first and torch.Tensor() or nil
   self.output = last and last.output or torch.Tensor()
   matchLength(self)
end

---@param module nn.Module
---@return nn.Sequential self
function Sequential:add(module)
   parent.add(self, module)
   tracking.admitHead(self, module)
   relink(self)
   return self
end

---Puts a module at a position.
---@param module nn.Module
---@param index? integer by default the end
function Sequential:insert(module, index)
   index = errors.checkIndex(index or #self.modules + 1, #self.modules + 1, 'insert')
   parent.add(self, module)
   table.insert(self.modules, index, table.remove(self.modules))
   relink(self)
end

---Takes out the module at a position.
---@param index? integer by default the last
function Sequential:remove(index)
   table.remove(self.modules, errors.checkIndex(index or #self.modules, #self.modules, 'remove'))
   relink(self)
end

---@return integer
function Sequential:__len__() return #self.modules end

function Sequential:updateOutput(input)
   matchLength(self)
   local output, isJoined = input, false
   for i, module in ipairs(self.modules) do
      local following = self.modules[i + 1]
      if isJoined then
         isJoined = false
      elseif rectified.isPair(module, following) then
         local ok, result = pcall(rectified.forward, module, following, output)
         output, isJoined = errors.located(self, module, i, output, ok, result), true
      else
         output = self:rethrowErrors(module, i, 'updateOutput', output)
      end
   end
   return passes.publish(self, output)
end

---Calls `method` on the modules from the last to the first, and returns the first one's gradInput.
local function sweep(self, method, input, gradOutput, factor)
   passes.checkKept(self)
   local modules = self.modules
   for i = #modules, 1, -1 do
      local module = dispatch.partThatRan(self, i, modules[i])
      local own = i > 1 and dispatch.partThatRan(self, i - 1, modules[i - 1]).output or input
      local result = self:rethrowErrors(module, i, method, own, gradOutput, factor)
      if method == 'backward' or method == 'updateGradInput' then
         gradOutput, module.gradInput = result, result
      else
         gradOutput = module.gradInput
      end
   end
   return gradOutput
end

function Sequential:updateGradInput(input, gradOutput)
   self.gradInput = sweep(self, 'updateGradInput', input, gradOutput)
   return self.gradInput
end

function Sequential:accGradParameters(input, gradOutput, scale)
   sweep(self, 'accGradParameters', input, gradOutput, scale or 1)
end

function Sequential:backward(input, gradOutput, scale)
   self.gradInput = sweep(self, 'backward', input, gradOutput, scale or 1)
   return self.gradInput
end

function Sequential:accUpdateGradParameters(input, gradOutput, rate)
   sweep(self, 'accUpdateGradParameters', input, gradOutput, rate)
end

---@param file torch.File
function Sequential:write(file)
   local fields = {}
   for key, value in pairs(self) do
      if value ~= false or type(key) ~= 'number' then fields[key] = value end
   end
   fields.forwardHooks = nil
   file:writeObject(fields)
end

---@param file torch.File
function Sequential:read(file)
   parent.read(self, file)
   if type(self.modules) == 'table' then matchLength(self) end
end

function Sequential:__tostring__()
   local chain, lines = { 'input' }, {}
   for i, module in ipairs(self.modules) do
      chain[i + 1] = ('(%d)'):format(i)
      lines[i] = ('\n  (%d): %s'):format(i, (tostring(module):gsub('\n', '\n  ')))
   end
   return ('nn.Sequential {\n  [%s -> output]%s\n}'):format(
      table.concat(chain, ' -> '),
      table.concat(lines)
   )
end
