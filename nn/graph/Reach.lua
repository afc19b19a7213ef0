---The Lua state that a captured function can read or write, with the values that it had before.
---
---It starts from the function's upvalues and globals, and follows each field whose name occurs in
---the program's code that it has reached, or in a string that this can see. Items of lists always
---count, and so do all the fields of a table that is iterated over and of the framework's layers.
---So `opt.beta` is reached by a function that mentions it, but `opt.step` beside it is not.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local handles = require 'torch.internal.handles'
local hooks = require 'nn.protocol.hooks'
local markers = require 'nn.protocol.markers'
local mentions = require 'torch.internal.mentions'
local miscompiled = require 'torch.internal.miscompiled'
local parts = require 'nn.protocol.parts'
local setOf = require 'torch.internal.setOf'
local snapshot = require 'torch.internal.snapshot'

local next, pairs, kindOf = next, pairs, handles.kindOf

---A table that has been reached.
---@class nn.graph.Holder
---@field table table
---@field before table its fields
---@field metatable any
---@field needed table<any, true> keys that count whatever the code mentions
---@field free table<any, true> keys that do not
---@field followed table<any, true>
---@field extent 'needed'|'named'|'whole' which other keys count: none, those mentioned, or all
---@field isLayer? boolean whether the framework reads it, and may keep notes in it
---@field isPackage? boolean whether loading another may add to it
---@field isCalled? boolean

---@class nn.graph.Upvalue
---@field f function
---@field index integer
---@field name string
---@field before any
---@field isRead boolean

---@class nn.graph.Reach
---@field holders nn.graph.Holder[]
---@field holderOf table<table, nn.graph.Holder>
---@field upvalues nn.graph.Upvalue[]
---@field names table<string, true> that the code reads
---@field written table<string, true>
---@field counted table<string, true>
---@field buildsNames boolean whether it may index by a string that it has put together
---@field readsSizes? boolean whether the program's own code may ask for a tensor's size
---@field decides? boolean whether that may do more with a number than arithmetic
---@field numbers table<number, true> in the functions that may, and in what the code reads
---@field isListening boolean whether an iteration is the function's
---@field private words? table<string, true>
---@field private built table<string, boolean> whether each key could be such a string
---@field private upvalueOf table<userdata, nn.graph.Upvalue>
---@field private internals table<any, boolean>
---@field private packages table<table, true>
---@field private functions table<function, true>
---@field private waiting nn.graph.Holder[] those whose fields are to be looked at again
---@field private hasNews boolean whether all are
---@field private spies table<function, function>
---@field private spied table[]
local Reach = {}
Reach.__index = Reach

local STRING_BUILDERS = setOf 'format concat lower upper sub gsub match rep tostring'

local SIZES = setOf 'size nElement numel stride isSize isSameSizeAs'

local DECISIONS = setOf 'floor ceil fmod modf min max'

local COMPARISONS, RANGES = setOf 'isSize isSameSizeAs', setOf 'range arange'

local LONGEST_WORD = 64

local EVENTS = setOf 'index newindex call add sub mul div mod pow unm concat len eq lt le'

---What the framework reads in any module or criterion that it runs.
local PROTOCOL = [[train forwardHooks isView inputKind compute forward updateOutput updateGradInput
   accGradParameters backward]]

---The interpreter's functions load packages and print, and read nothing of a program's.
local INTERPRETER = '@' .. (package.searchpath('th', package.path) or '?'):gsub('init%.lua$', '')

local function isFrameworks(f)
   local source = debug.getinfo(f, 'S').source
   return TH.isOwnSource(source) or source:sub(1, #INTERPRETER) == INTERPRETER
end

---The framework's own state changes during a capture, and must not be undone with the program's.
local isInternal = setmetatable({}, {
   __index = function(known, name)
      local isPart = tostring(name):find('^torch%.') or tostring(name):find('^nn%.')
      local path = isPart
         and name ~= 'torch.internal.package'
         and package.searchpath(name, package.path)
      known[name] = path and TH.isOwnSource('@' .. path) or false
      return known[name]
   end,
})

---Whether a class is that of a tool, such as a scheduler, whose methods read the object's fields.
local function isToolClass(class)
   local name = classes.names[class]
   return name and not (class.updateOutput or name == 'nn.Graph' or rawget(class, '__gc'))
end

---The words in some names, from which the code may put others together.
local function wordsOf(names)
   local words = {}
   for name in next, names do
      for word in name:gsub('%%[%d.]*%a', ' '):lower():gmatch('%a+') do
         words[word] = true
      end
   end
   return words
end

---Whether a key consists of such words, digits and punctuation.
local function isMadeOf(words, key)
   local letters, ends = key:lower():gsub('%A', ''), { [0] = true }
   for last = 1, #letters do
      for first = math.max(1, last - LONGEST_WORD), last do
         ends[last] = ends[last] or ends[first - 1] and words[letters:sub(first, last)]
      end
   end
   return ends[#letters] or false
end

---Whether the function may depend on a field.
---@param holder nn.graph.Holder
---@param key any
---@return boolean
function Reach:counts(holder, key)
   if holder.free[key] then return false end
   if holder.needed[key] or holder.extent == 'whole' then return true end
   if holder.extent == 'needed' then return false end
   if type(key) ~= 'string' or self.names[key] then return true end
   if not self.buildsNames then return false end
   if self.built[key] == nil then
      self.words = self.words or wordsOf(self.names)
      self.built[key] = not key:find('^__') and isMadeOf(self.words, key)
   end
   return self.built[key]
end

local RANK = { needed = 1, named = 2, whole = 3 }

---@param extent 'needed'|'named'|'whole'
---@return nn.graph.Holder
function Reach:addTable(value, extent)
   local holder = self.holderOf[value]
   if not holder then
      holder = {
         table = value,
         before = snapshot.fieldsOf(value),
         metatable = debug.getmetatable(value),
         extent = extent,
         needed = {},
         free = {},
         followed = {},
         isPackage = self.packages[value],
      }
      self.holderOf[value], self.holders[#self.holders + 1] = holder, holder
      self:addMetatable(holder)
   elseif RANK[extent] <= RANK[holder.extent] then
      return holder
   end
   holder.extent, self.waiting[#self.waiting + 1] = extent, holder
   if parts.isModule(value) then self:needState(value) end
   return holder
end

---@param holder nn.graph.Holder
---@private
function Reach:addMetatable(holder)
   if not holder.metatable then return end
   local class = self:addTable(holder.metatable, 'named')
   if class.needed.__index then return end
   for event in next, EVENTS do
      class.needed['__' .. event], class.needed['__' .. event .. '__'] = true, true
   end
   self.waiting[#self.waiting + 1] = class
end

---Makes a key count in a table, and wherever that inherits from.
---@param value table
---@param key any
function Reach:need(value, key)
   local holder = self:addTable(value, 'needed')
   if holder.needed[key] then return end
   holder.needed[key] = true
   if holder.before[key] ~= nil then
      self.waiting[#self.waiting + 1] = holder
   elseif holder.metatable then
      local inherited = rawget(holder.metatable, '__index')
      self:need(type(inherited) == 'table' and inherited or holder.metatable, key)
   end
end

---The framework's methods lead to a module's parts and state without the program naming them.
---@private
function Reach:needState(module)
   local needed = self.holderOf[module].needed
   needed.modules, needed.moduleNames = true, true
   for _, names in ipairs { module.parameterNames, module.bufferNames } do
      for _, name in ipairs(names) do
         needed[name] = true
      end
   end
end

---@private
function Reach:addName(name)
   if not self.names[name] then
      self.names[name], self.hasNews, self.words, self.built = true, true, nil, {}
   end
end

---@param found torch.internal.Mentions
---@private
function Reach:addUpvalues(f, found)
   for index = 1, debug.getinfo(f, 'u').nups do
      local id, name, value = debug.upvalueid(f, index), debug.getupvalue(f, index)
      local upvalue = self.upvalueOf[id]
      if not upvalue then
         upvalue = { f = f, index = index, name = name, before = value, isRead = false }
         self.upvalueOf[id], self.upvalues[#self.upvalues + 1] = upvalue, upvalue
         if type(value) == 'function' and self.spies[value] then
            debug.setupvalue(f, index, self.spies[value])
            table.insert(self.spied, upvalue)
         end
      end
      if found.readUpvalues[name] and not upvalue.isRead then
         upvalue.isRead = true
         self:addNumbersOf(upvalue.before)
         self:addValue(upvalue.before)
      end
   end
end

---@param found torch.internal.Mentions
---@private
function Reach:addMentions(found)
   local builds = false
   for name in next, found.read do
      self:addName(name)
      builds = builds or STRING_BUILDERS[name]
   end
   for _, kind in ipairs { 'written', 'counted' } do
      for name in next, found[kind] do
         self[kind][name] = true
      end
   end
   if found.indexes and (builds or found.concatenates) and not self.buildsNames then
      self.buildsNames, self.hasNews = true, true
   end
end

local function hasFractions(numbers)
   for number in next, numbers do
      if number % 1 ~= 0 then return true end
   end
   return false
end

---@private
function Reach:addNumbersOf(value)
   if type(value) == 'number' and value == value then self.numbers[value] = true end
   for dim = 1, kindOf(value) == 'tensor' and value:dim() or 0 do
      self.numbers[value:size(dim)] = true
   end
end

---For the framework's code that interprets a program, which compares sizes with these numbers.
---@param numbers number[]
function Reach:addDecisions(numbers)
   self.decides, self.readsSizes = true, true
   for _, number in ipairs(numbers) do
      self:addNumbersOf(number)
   end
end

---@param found torch.internal.Mentions
---@private
function Reach:addUseOfSizes(found)
   local decides, readsSizes = found.decides, found.indexesLength
   for name in next, found.read do
      decides = decides or COMPARISONS[name] or DECISIONS[name] and found.globals.math
      -- The length of a range with a fractional step is a matter of rounding.
      decides = decides or RANGES[name] and (found.divides or hasFractions(found.numbers))
      readsSizes = readsSizes or SIZES[name]
   end
   self.decides, self.readsSizes = self.decides or decides, self.readsSizes or readsSizes
   for number in next, decides and found.numbers or {} do
      self.numbers[number] = true
   end
end

---For a method of the framework's: only the names count that it and its helpers mention.
---@private
function Reach:addToolMethod(f)
   if self.functions[f] or debug.getinfo(f, 'S').what == 'C' then return end
   self.functions[f] = true
   self:addMentions(mentions(f))
   for index = 1, debug.getinfo(f, 'u').nups do
      local _, helper = debug.getupvalue(f, index)
      if type(helper) == 'function' and isFrameworks(helper) then self:addToolMethod(helper) end
   end
end

---@private
function Reach:addFunction(f)
   if self.functions[f] or isFrameworks(f) then return end
   self.functions[f] = true
   local found = mentions(f)
   self:addMentions(found)
   self:addUseOfSizes(found)
   local environment = getfenv(f)
   self:addTable(environment, 'needed')
   for name in next, found.globals do
      if found.read[name] then self:need(environment, name) end
   end
   for name in next, found.globals.require and found.strings or {} do
      if package.loaded[name] then self:need(package.loaded, name) end
   end
   self:addUpvalues(f, found)
end

---@private
function Reach:addValue(value)
   local kind = type(value)
   if kind == 'string' then
      self:addName(value)
   elseif kind == 'function' then
      self:addFunction(value)
   elseif kind == 'table' and not self.internals[value] then
      self:addTable(value, 'named')
      local class = getmetatable(value)
      local isConstructor = type(class) == 'table'
         and rawequal(rawget(class, '__constructor'), value)
      if isConstructor then self:need(class, '__init') end
   end
end

---A layer's settings may be in its tables, and in the layers that it uses as helpers.
---@private
function Reach:addSettings(value)
   if type(value) ~= 'table' then return end
   if getmetatable(value) and not (value.updateOutput and markers.isBuiltIn(value)) then return end
   local holder = self:addTable(value, 'whole')
   if holder.isLayer then return end
   holder.isLayer, holder.followed, self.waiting[#self.waiting + 1] = true, {}, holder
   if value.updateOutput then
      holder.free.output, holder.free.gradInput = true, true
   end
end

---The numbers in a table are settings, unless it is a list.
---@private
function Reach:addNumbersAt(holder, key, value)
   local isItem = type(key) == 'number' and (key == 1 or holder.before[key - 1] ~= nil)
   if isItem or not self:counts(holder, key) then return end
   self:addNumbersOf(key)
   self:addNumbersOf(value)
end

---@param holder nn.graph.Holder
---@private
function Reach:follow(holder)
   for key, value in next, holder.before do
      local kind = type(value)
      if not holder.isLayer and kind ~= 'function' and kind ~= 'table' then
         self:addNumbersAt(holder, key, value)
      end
      local leadsOn = kind == 'table'
         or kind == 'function'
         or kind == 'string' and not holder.isLayer
      if leadsOn and not holder.followed[key] and self:counts(holder, key) then
         holder.followed[key] = true
         if holder.isLayer and key ~= 'modules' then self:addSettings(value) end
         if key == 'new' and rawget(holder.table, '__factory') then
            self:need(holder.table, '__init')
         end
         local isMethod = kind == 'function' and self.names[key] and isToolClass(holder.table)
         if isMethod and isFrameworks(value) then self:addToolMethod(value) end
         -- The globals that a function reads are known by name, also through another environment.
         if not (key == '__index' and rawequal(value, _G)) then self:addValue(value) end
      end
   end
end

---@private
function Reach:spread()
   while self.waiting[1] or self.hasNews do
      if not self.waiting[1] then
         self.waiting, self.hasNews = table.move(self.holders, 1, #self.holders, 1, {}), false
      end
      if self.waiting[1] then self:follow(table.remove(self.waiting)) end
   end
end

---Reaches all that a value leads to.
---@param value any
function Reach:add(value)
   self:addValue(value)
   self:spread()
end

---Reaches what the forward pass of a module or a criterion reads.
---@param module table
---@param inLua? boolean whether each run calls it, so that it reads its fields itself
function Reach:addCall(module, inLua)
   local holder = self:addTable(module, 'named')
   if holder.isCalled then return end
   holder.isCalled, holder.needed.forwardHooks = true, true
   holder.free.output, holder.free.gradInput = true, true
   for _, hook in ipairs(hooks.of(module)) do
      self:addValue(hook.f)
   end
   if not inLua then
      for key in PROTOCOL:gmatch('%a+') do
         self:need(module, key)
      end
      for _, site in ipairs(module.sitesOfParts and module:sitesOfParts() or {}) do
         self:need(site, 'module')
      end
      if markers.hasSettings(module) then
         self:addTable(module, 'whole').isLayer, holder.followed = true, {}
         self.waiting[#self.waiting + 1] = holder
      end
   end
   self:spread()
end

---Until `Reach.finish`, `pairs` and `next` are functions that tell it which tables they go through.
---@return nn.graph.Reach
function Reach.new()
   local self = setmetatable({
      holders = {},
      holderOf = {},
      upvalues = {},
      upvalueOf = {},
      functions = {},
      internals = { [package.loaded] = true },
      packages = { [package.loaded] = true },
      names = {},
      numbers = {},
      built = {},
      written = {},
      counted = {},
      waiting = {},
      spies = {},
      spied = {},
      buildsNames = false,
      hasNews = false,
      isListening = true,
   }, Reach)
   for name, loaded in next, package.loaded do
      self.packages[loaded] = true
      self.internals[loaded] = self.internals[loaded] or isInternal[name]
   end
   self:addTable(_G, 'needed')
   for name, iterate in next, { pairs = pairs, next = next } do
      self.spies[iterate] = function(value, ...)
         if iterate == next and ... == nil then miscompiled.standInForNext() end
         local holder = self.isListening and type(value) == 'table' and self.holderOf[value]
         if holder and holder.extent ~= 'whole' then
            self:addTable(value, 'whole')
            self:add(value)
         end
         return iterate(value, ...)
      end
      if rawget(_G, name) == iterate then rawset(_G, name, self.spies[iterate]) end
   end
   return self
end

-- Compiled code would hold on to the closures, and so to all that was reached.
jit.off(Reach.new, false)

---Puts the real `pairs` and `next` back.
function Reach:finish()
   self.isListening = false
   for name, iterate in next, { pairs = pairs, next = next } do
      if rawget(_G, name) == self.spies[iterate] then rawset(_G, name, iterate) end
   end
   for _, upvalue in ipairs(self.spied) do
      debug.setupvalue(upvalue.f, upvalue.index, upvalue.before)
   end
end

---Whether a value is one of the functions that stand in for `pairs` and `next`.
---@param value any
---@return boolean
function Reach:isSpy(value)
   return rawequal(value, self.spies[pairs]) or rawequal(value, self.spies[next])
end

---Lets go of the earlier values, which `Reach.counts` does not need.
function Reach:forgetValues()
   for _, holder in ipairs(self.holders) do
      holder.before, holder.followed = {}, {}
   end
   for _, upvalue in ipairs(self.upvalues) do
      upvalue.before = nil
   end
   self.holders, self.holderOf, self.functions = {}, {}, {}
   self.packages, self.internals = {}, {}
end

return Reach
