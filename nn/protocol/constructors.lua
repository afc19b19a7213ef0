---Checks the arguments of the framework's constructors, by the names of their parameters.
---
---A table where Torch7 took a flag or a number holds options: the parameters from there on, by
---name. A class may describe its parameters in these fields, which are not inherited:
---
---- `takesTables`: those that are tables themselves, or '...'.
---- `addedParameters`: those that Torch7 lacked, and so dropped when a subclass passed them on.
---- `takesBiasValues`: true if its `bias` is no flag.
---- `optionOrder`: for a class with PyTorch's name, the options that may also go by position.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local option = require 'torch.internal.options'
local setOf = require 'torch.internal.setOf'
local signatures = require 'torch.internal.signatures'

local describe = arguments.describe

local constructors = {}

local FLAGS = setOf [[affine average batchFirst batchMode castTarget castin castout doGradInput
   dontCast featFirst forceCopy inplace provideOutput rememberStates repeatTarget scalar sizeAverage
   squeeze stochasticInference transpose transposeA transposeB v1]]

---The parameters that are modules, criterions or any value at all.
local OBJECTS = setOf [[criterion id index inputModule module options pooling preprocess
   targetModule]]

---@class nn.protocol.Signature
---@field names string[]
---@field isVariadic boolean
---@field tables table<string, true>
---@field added table<string, true>
---@field isBiasFlag boolean
---@field order? string[] all that may go by position, if the class follows PyTorch

local function orderOf(class, names)
   if not rawget(class, 'isModern') or names[#names] ~= 'options' then return nil end
   local order = { unpack(names, 1, #names - 1) }
   for name in (rawget(class, 'optionOrder') or ''):gmatch('%S+') do
      table.insert(order, name)
   end
   return order
end

---@return nn.protocol.Signature
local function signatureOf(class, initialise)
   local names = signatures.parametersOf(initialise)
   return {
      names = names,
      order = orderOf(class, names),
      isVariadic = debug.getinfo(initialise, 'u').isvararg,
      tables = setOf('options ' .. (rawget(class, 'takesTables') or '')),
      added = setOf(rawget(class, 'addedParameters') or ''),
      isBiasFlag = not rawget(class, 'takesBiasValues'),
   }
end

local function checkFlag(module, name, value, isOption)
   local kind = type(value)
   -- Torch7 took any number for true.
   if kind == 'nil' or kind == 'boolean' or kind == 'number' and not isOption then return end
   TH.raise('%s: %s must be true or false, not %s', torch.type(module), name, describe(value))
end

---Puts the options in `given[at]` in the places of their parameters.
---@param signature nn.protocol.Signature
local function spread(module, signature, given, at)
   local options, known, name = given[at], {}, torch.type(module)
   for i = at, #signature.names do
      known[signature.names[i]] = i
   end
   if options[1] ~= nil or table.maxn(given) > at then
      local what = signature.names[at] or ('argument ' .. at)
      TH.raise('%s: %s cannot be a table; options go last, and by name', name, what)
   end
   given[at] = nil
   for key, value in pairs(option.known(options, known, name)) do
      if FLAGS[key] or key == 'bias' and signature.isBiasFlag then
         checkFlag(module, key, value, true)
      elseif type(value) == 'table' and not (signature.tables[key] or OBJECTS[key]) then
         TH.raise('%s: %s cannot be %s', name, key, describe(value))
      end
      given[known[key]] = value
   end
end

---Refuses what Torch7 would have dropped, unless it is a flag or a number. Its programs pass those
---to layers that never read them, as in `nn.Tanh(true)`.
local function checkSurplus(module, at, value)
   local isHarmless = type(value) == 'boolean' or type(value) == 'number'
   if isHarmless and not module.isModern then return end
   local hint = module.isModern and '; optional ones go by name, in a last table' or ''
   TH.raise('%s has no use for argument %d, %s%s', torch.type(module), at, describe(value), hint)
end

local function checkValue(module, signature, at, name, value)
   if not name then return checkSurplus(module, at, value) end
   if FLAGS[name] or name == 'bias' and signature.isBiasFlag then
      return checkFlag(module, name, value)
   end
   if type(value) == 'table' and not OBJECTS[name] then
      TH.raise('%s: argument %d cannot be %s', torch.type(module), at, describe(value))
   end
end

---@param signature nn.protocol.Signature
local function arranged(module, signature, ...)
   if not signature.order then return ... end
   return signatures.arrange(torch.type(module), signature.order, #signature.names - 1, ...)
end

---@param signature nn.protocol.Signature
---@param isOwn boolean whether the module's class is the framework's. A program's subclass may pass
---on all that it was given
local function check(module, signature, isOwn, ...)
   local given = { arranged(module, signature, ...) }
   for at = 1, table.maxn(given) do
      local value, name = given[at], signature.names[at] or signature.isVariadic and '...'
      if value ~= nil and (name or isOwn) and not signature.tables[name] then
         if type(value) == 'table' and not getmetatable(value) then
            spread(module, signature, given, at)
            break
         elseif signature.added[name] and not isOwn then
            given[at] = nil
         else
            checkValue(module, signature, at, name, value)
         end
      end
   end
   return unpack(given, 1, table.maxn(given))
end

---Whether the first argument comes from a colon, as in `nn:Tanh()`, which Torch7 let pass.
local function isFromColon(class, first)
   local home = package.loaded[class.__typename:match('^[^.]*')]
   return type(first) == 'table' and (rawequal(first, home) or rawequal(first, class.__constructor))
end

local function asGiven(given, ok, ...)
   if ok then return ... end
   return unpack(given, 1, given.n)
end

local guarded = setmetatable({}, { __mode = 'k' })

---Has a class's `__init` check its arguments first.
---@param class table
function constructors.guard(class)
   guarded[class] = true
   local initialise, signature = rawget(class, '__init'), nil
   if not initialise then return end
   local function checked(module, ...)
      if select('#', ...) == 0 then return initialise(module) end
      local own = getmetatable(module)
      if guarded[own] and isFromColon(own, (...)) then return checked(module, select(2, ...)) end
      signature = signature or signatureOf(class, initialise)
      if guarded[own] or module.isModern or module.__init == checked then
         return initialise(module, check(module, signature, guarded[own], ...))
      end
      -- A constructor of the program's may pass on arguments that were meant for it alone.
      return initialise(
         module,
         asGiven(table.pack(...), pcall(check, module, signature, false, ...))
      )
   end
   rawset(class, '__init', checked)
   classes.wrapped[class.__init] = initialise
end

return constructors
