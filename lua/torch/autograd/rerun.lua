---Running code a second time, as a checkpoint, a block's `backward` and a graph's trial call do.
---
---A first run leaves a record: the autocast, the state of every generator, and that of each
---module as it was called.
---A second run starts from that, works on copies of the modules' buffers, and then puts everything
---back. Modules take part by calling `rerun.visit`.
local TH = require 'torch.internal.TH'
local autocast = require 'torch.autograd.autocast'
local generators = require 'torch.internal.generators'
local handles = require 'torch.internal.handles'
local snapshot = require 'torch.internal.snapshot'

local next, kindOf, versionOf = next, handles.kindOf, handles.versionOf

local rerun = {}

---How much a record keeps.
---@alias torch.autograd.Detail
---| 'modes' # of the framework's layers only the mode, and of other modules the fields
---| 'buffers' # of those others also the values of the buffers
---| 'all' # all that of every module

---@class torch.autograd.Record
---@field random torch.internal.RandomState
---@field detail torch.autograd.Detail
---@field autocast? torch.autograd.Autocast
---@field modules table<table, torch.autograd.Note|{ train?: boolean }> as first visited

---@class torch.autograd.Note
---@field fields table
---@field tables torch.internal.Snapshot the small plain ones among those
---@field versions table<string, integer|false> of the buffers
---@field values table<string, torch.Tensor> copies of the buffers

---A run in progress. A second one has `undo`.
---@class torch.autograd.Run
---@field record? torch.autograd.Record
---@field undo? torch.internal.Snapshot[]
---@field isolated? table<table, table<string, true>> each module's buffers that are copies

---Outermost first.
---@type torch.autograd.Run[]
local runs = {}

---How many of them are second runs.
local repeating = 0

local function around(f, ...) return f(...) end

---For `nn`: says how `rerun.amongModules` makes its call.
---@param call fun(f: function|table, ...: any): ...
function rerun.setModuleSetting(call) around = call end

---Calls `f(...)` in the setting in which modules are to run both times.
---@param f function|table
---@param ... any
---@return any ...
function rerun.amongModules(f, ...) return around(f, ...) end

---@return boolean
function rerun.isActive() return runs[1] ~= nil end

---Whether what runs now must leave no trace.
---@return boolean
function rerun.isRepeating() return repeating > 0 end

---Whether what runs now is repeated, or is to be with the very same results.
---@return boolean
function rerun.isExact()
   for _, run in ipairs(runs) do
      if run.undo or run.record.detail == 'all' then return true end
   end
   return false
end

-- The first run

local copies = setmetatable({}, { __mode = 'k' })

---Inside a layer's `compute` a clone would be one of its temporaries.
local function copyOf(x) return handles.newLike(x):resizeAs(x):copy(x:detach()) end

---Most buffers never change, so one copy serves until they do.
local function lastingCopyOf(x)
   local known, address, version = copies[x], handles.addressOf(x), versionOf(x)
   local isCurrent = known and known.address == address and known.version == version
   if not (isCurrent and version and not handles.header(x).storage.exposed) then
      known = { address = address, version = version, values = copyOf(x) }
      copies[x] = known
   end
   return known.values
end

---The fields that a second run takes as they are now: results, parameters and their gradients.
local function presentFields(module)
   local names = { output = true, gradInput = true, parameterNames = true, looseGradients = true }
   for _, name in ipairs(module.parameterNames or {}) do
      names[name], names['grad' .. name:gsub('^.', string.upper)] = true, true
   end
   return names
end

---Larger tables and tensors are taken for data, and are not kept, unless they are buffers.
local MOST_ITEMS, MOST_ELEMENTS = 1024, 2 ^ 16

---The fields that hold a module's state as tensors: its buffers, and any small untracked one that
---a program's `compute` may write to.
local function stateNames(module, isBuiltIn)
   local names = module.bufferNames or {}
   if isBuiltIn or not module.compute then return names end
   local present = presentFields(module)
   names = { unpack(names) }
   for name, x in next, module do
      local isSmall = kindOf(x) == 'tensor' and x:nElement() <= MOST_ELEMENTS
      if
         isSmall and not (present[name] or x:requiresGrad() or (module.looseGradients or {})[name])
      then
         names[#names + 1] = name
      end
   end
   return names
end

local MODES = { [true] = { train = true }, [false] = { train = false } }
local NO_MODE = {}

---@param record torch.autograd.Record
local function note(record, module, isBuiltIn)
   if record.modules[module] then return end
   if isBuiltIn and record.detail ~= 'all' then
      record.modules[module] = MODES[module.train] or NO_MODE
      return
   end
   local fields, versions, values = snapshot.fieldsOf(module), {}, {}
   fields.output, fields.gradInput, fields.looseGradients = nil, nil, nil
   local tables = snapshot.take(fields, false, MOST_ITEMS)
   tables[fields], tables[fields.modules or fields], tables[fields.moduleNames or fields] =
      nil, nil, nil
   for _, name in
      ipairs(record.detail == 'modes' and module.bufferNames or stateNames(module, isBuiltIn))
   do
      if kindOf(fields[name]) == 'tensor' then
         versions[name] = versionOf(fields[name])
         if record.detail ~= 'modes' then values[name] = lastingCopyOf(fields[name]) end
      end
   end
   record.modules[module] =
      { fields = fields, tables = tables, versions = versions, values = values }
end

-- The second run

---Gives a module the state that was noted, and returns what its tables have now.
---@param noted torch.autograd.Note
local function takeBack(module, noted)
   local fields = snapshot.fieldsOf(noted.fields)
   for name in next, presentFields(module) do
      fields[name] = rawget(module, name)
   end
   for name, version in next, noted.versions do
      if not noted.values[name] and version ~= versionOf(fields[name]) then
         TH.raise(
            '%s: backward needs its buffer %s, which has been changed in place; use updateBuffer',
            module.__typename,
            name
         )
      end
   end
   for name, values in next, noted.values do
      if not fields[name]:requiresGrad() then fields[name] = values end
   end
   snapshot.assign(module, fields)
   local tables = {}
   for holder, items in next, noted.tables do
      tables[holder] = items
   end
   snapshot.exchange(tables)
   return tables
end

---@param run torch.autograd.Run
local function isolateBuffer(run, module, name)
   local copied = run.isolated[module]
   if copied[name] or kindOf(module[name]) ~= 'tensor' then return end
   copied[name] = true
   rawset(module, name, copyOf(module[name]))
end

---@param run torch.autograd.Run
local function isolate(run, module, isBuiltIn)
   if run.isolated[module] then return end
   run.isolated[module], run.undo[#run.undo + 1] = {}, snapshot.take(module)
   local noted = run.record and run.record.modules[module]
   if noted and noted.fields then
      table.insert(run.undo, takeBack(module, noted --[[@as torch.autograd.Note]]))
   elseif noted then
      module.train = noted.train
   end
   for _, name in ipairs(stateNames(module, isBuiltIn)) do
      isolateBuffer(run, module, name)
   end
end

-- What modules tell

---Before a module runs.
---@param module table
---@param isBuiltIn boolean whether its code is the framework's, which keeps no state of its own
function rerun.visit(module, isBuiltIn)
   for _, run in ipairs(runs) do
      if run.undo then
         isolate(run, module, isBuiltIn)
      else
         note(run.record, module, isBuiltIn)
      end
   end
end

---Before a module writes to the tensor in one of its fields.
---@param module table
---@param name string
function rerun.beforeWrite(module, name)
   for _, run in ipairs(runs) do
      local noted = not run.undo and run.record.modules[module]
      if run.undo then
         isolate(run, module, true)
         isolateBuffer(run, module, name)
      elseif noted and noted.fields and kindOf(noted.fields[name]) == 'tensor' then
         noted.values[name] = noted.values[name] or copyOf(noted.fields[name])
      end
   end
end

---In a second run: has the end of it exchange this snapshot too.
---@param taken torch.internal.Snapshot
function rerun.undoLater(taken)
   for i = #runs, 1, -1 do
      if runs[i].undo then return table.insert(runs[i].undo, taken) end
   end
end

-- Running

local function finish(present, ok, ...)
   local undo = table.remove(runs).undo
   if undo then
      for i = #undo, 1, -1 do
         snapshot.exchange(undo[i])
      end
      generators.restore(present)
      repeating = repeating - 1
   end
   generators.stopWatching()
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)`, and keeps what a second run needs.
---@param detail torch.autograd.Detail
---@param f function
---@param ... any
---@return torch.autograd.Record
---@return any ... the results
function rerun.first(detail, f, ...)
   local modules = setmetatable({}, { __mode = 'k' })
   local record = { random = generators.watch(), detail = detail, modules = modules }
   record.autocast = detail == 'modes' and autocast.current or autocast.keep()
   runs[#runs + 1] = { record = record }
   return record, finish(nil, pcall(f, ...))
end

---@param run torch.autograd.Run
local function resume(run, f, ...)
   if not run.record then return f(...) end
   generators.restore(run.record.random)
   -- A module may read the mode of another before it calls that.
   for module, noted in next, run.record.modules do
      rerun.visit(module, not noted.fields)
   end
   return autocast.within(run.record.autocast, f, ...)
end

---Calls `f(...)` in a way that leaves no trace in generators or modules.
---@param record? torch.autograd.Record the run to repeat; without one it starts from the present
---@param f function
---@param ... any
---@return any ...
function rerun.second(record, f, ...)
   local run, present = { record = record, undo = {}, isolated = {} }, generators.watch()
   runs[#runs + 1], repeating = run, repeating + 1
   return finish(present, pcall(resume, run, f, ...))
end

return rerun
