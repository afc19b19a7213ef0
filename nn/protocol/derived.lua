---A module's backward passes, derived from its `compute`.
---
---That runs again on tracked aliases of the input and the parameters, and the tape gives the
---gradients. Its ops are deferred, so only what a derivative reads is ever computed, and what the
---forward pass kept stands in for that: a convolution's second run convolves nothing.
local TH = require 'torch.internal.TH'
local callbacks = require 'torch.autograd.callbacks'
local clear = require 'table.clear'
local engine = require 'torch.autograd.engine'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local precision = require 'nn.protocol.precision'
local region = require 'nn.protocol.region'
local tree = require 'torch.internal.tree'

local C, scope, kindOf, header = TH.C, TH.scope, handles.kindOf, handles.header

local derived = {}

---The name of the field that holds the gradient of a parameter: `gradWeight` for `weight`.
---@type table<string, string>
derived.gradientNames = setmetatable({}, {
   __index = function(names, name)
      names[name] = 'grad' .. name:sub(1, 1):upper() .. name:sub(2)
      return names[name]
   end,
})

local gradientNames = derived.gradientNames

---What one backward pass works with. An unrolled recurrent net has thousands of small ones a step,
---and the garbage would cost more than the work, so frames and their tensors are used again.
---@class nn.protocol.Frame
---@field leaves torch.Tensor[] the tracked aliases
---@field gradients table<torch.Tensor, torch.Tensor> that of each leaf
---@field seeds any[] the tracked outputs, each followed by its gradient, or by false for 1
---@field standIn table the module as `compute` sees it: with the aliases for its parameters, and
---unchanged by what that sets
---@field lookUp table the stand-in's metatable
---@field held torch.Tensor[]

---@type nn.protocol.Frame[]
local idleFrames = {}

---@type table<table, torch.Tensor[]> by class
local idleTensors = {}
handles.forEachType(function(each) idleTensors[each.Tensor] = {} end)

---@return nn.protocol.Frame
local function takeFrame(module)
   local frame = table.remove(idleFrames)
   if not frame then
      frame = { leaves = {}, gradients = {}, seeds = {}, lookUp = {}, held = {} }
      frame.standIn = setmetatable({}, frame.lookUp)
   end
   frame.lookUp.__index = module
   return frame
end

---A tensor of x's type that holds `value`, a THTensor *, until the frame is given back.
local function hold(frame, x, value)
   local idle = idleTensors[getmetatable(x)]
   local tensor = idle[#idle] or handles.newLike(x)
   idle[#idle] = nil
   frame.held[#frame.held + 1] = tensor
   C.TH_keep(scope, tensor, value)
   return tensor
end

---@param frame nn.protocol.Frame
local function giveBack(frame)
   for i = 1, #frame.held do
      local tensor = frame.held[i]
      local idle = idleTensors[getmetatable(tensor)]
      C.TH_clear(tensor)
      idle[#idle + 1] = tensor
   end
   clear(frame.held)
   clear(frame.leaves)
   clear(frame.gradients)
   clear(frame.seeds)
   clear(frame.standIn)
   frame.lookUp.__index = nil
   idleFrames[#idleFrames + 1] = frame
end

local function detached(x) return C.TH_requiresGrad(x) and x:detach() or x end

local function holdDetached(frame, x) return hold(frame, x, C.TH_detach(scope, x)) end

---An alias of x that is a new leaf of the tape.
local function watched(x, frame)
   if not handles.isFloating(x) then return x end
   local leaf = TH.call(holdDetached, frame, x)
   TH.call(C.TH_requireGrad, leaf, nil)
   frame.leaves[#frame.leaves + 1] = leaf
   return leaf
end

---Adds the tracked tensors of `output` to `seeds`. A gradOutput of `true` stands for 1.
local function pairUp(module, output, gradOutput, seeds)
   local kind = kindOf(output)
   if kind == 'table' and kindOf(gradOutput) == 'table' then
      for key, item in pairs(output) do
         if gradOutput[key] ~= nil then pairUp(module, item, gradOutput[key], seeds) end
      end
      return
   end
   if
      kind == 'tensor'
      and kindOf(gradOutput) == 'tensor'
      and not region.sameType(gradOutput, output)
   then
      gradOutput = precision.fitted(gradOutput, output)
   end
   local fits = gradOutput == true
      or region.sameType(gradOutput, output) and C.TH_count(gradOutput) == C.TH_count(output)
   if kind == 'table' or kind == 'tensor' and not fits then
      TH.raise(
         '%s: the output is %s, so gradOutput cannot be %s',
         module.__typename,
         tree.describe(output),
         tree.describe(gradOutput)
      )
   elseif kind == 'tensor' and C.TH_isTracked(scope, output) then
      local count = #seeds
      seeds[count + 1], seeds[count + 2] = output, gradOutput ~= true and gradOutput
   end
end

local room, pointers = 0, nil

---For `TH.call`: fills `frame.gradients`.
local function differentiate(frame)
   local seeds, leaves = frame.seeds, frame.leaves
   local outputs, count = #seeds / 2, #leaves
   if room <= 2 * (outputs + count) then
      room = 4 * (outputs + count) + 1
      pointers = ffi.new('THTensor *[?]', room) --[[@as any]]
   end
   local leavesAt, foundAt = 2 * outputs, 2 * outputs + count
   for i = 1, outputs do
      pointers[i - 1], pointers[outputs + i - 1] = seeds[2 * i - 1], seeds[2 * i] or nil
   end
   for i = 1, count do
      pointers[leavesAt + i - 1] = leaves[i]
   end
   -- There is no second try when memory runs out, as the first has used up a part of the tape.
   TH.check(
      C.TH_gradients(
         scope,
         outputs,
         pointers,
         pointers + outputs,
         count,
         pointers + leavesAt,
         pointers + foundAt,
         0
      )
   )
   for i = 1, count do
      local found = pointers[foundAt + i - 1]
      if found ~= nil then frame.gradients[leaves[i]] = hold(frame, leaves[i], found) end
   end
end

---The same, slower, for a tape that may hold Lua functions.
local function differentiateResumably(frame)
   local outputs, seeds = {}, {}
   for i = 1, #frame.seeds / 2 do
      outputs[i], seeds[i] = frame.seeds[2 * i - 1], frame.seeds[2 * i] or nil
   end
   for i, gradient in pairs(engine.run(outputs, seeds, frame.leaves, {})) do
      frame.gradients[frame.leaves[i]] = gradient
   end
end

local function gradientOf(leaf, frame)
   return frame.gradients[leaf] or handles.apply(C.TH_zeros, leaf, header(leaf).shape)
end

local function aliasParameters(module, frame, wanted)
   local names = module.parameterNames
   for i = 1, #names do
      local parameter = module[names[i]]
      if kindOf(parameter) == 'tensor' then
         frame.standIn[names[i]] = wanted
               and module[gradientNames[names[i]]]
               and watched(parameter, frame)
            or detached(parameter)
      end
   end
end

local function accumulate(module, frame, scale)
   local names = module.parameterNames
   for i = 1, #names do
      local gradient = frame.gradients[rawget(frame.standIn, names[i]) or frame]
      local total = gradient and module[gradientNames[names[i]]]
      if kindOf(total) == 'tensor' then total:add(scale, gradient) end
   end
end

local function run(module, input, target, gradOutput, toInput, scale)
   local frame, gradInput = takeFrame(module), nil
   local alias = tree.map(input, toInput and watched or detached, frame)
   local inputLeaves = #frame.leaves
   aliasParameters(module, frame, scale)
   if toInput or #frame.leaves > 0 then
      local added = callbacks.added
      local compute = gradOutput == true and precision.loss or module.compute
      pairUp(module, compute(frame.standIn, alias, target), gradOutput, frame.seeds)
      C.TH_setRecording(scope, false)
      if callbacks.added == added then
         TH.call(differentiate, frame)
      else
         differentiateResumably(frame)
      end
   end
   if toInput then
      local found = tree.map(alias, gradientOf, frame)
      gradInput = region.store(module, module.gradInput, found, gradOutput, module.inplace)
      region.flush()
   end
   if #frame.leaves > inputLeaves then accumulate(module, frame, scale) end
   -- The result is garbage, but until it is collected it would keep the tape.
   if frame.seeds[1] and C.TH_isTemporary(frame.seeds[1]) then C.TH_clear(frame.seeds[1]) end
   giveBack(frame)
   return gradInput
end

---Differentiates `compute` at `input` and the present parameters.
---@param module nn.Module
---@param input any
---@param gradOutput any
---@param toInput boolean whether to compute `module.gradInput`, unless a program has set it to nil
---@param scale? number if given, the parameters' gradients times this are added to their fields
---@return any gradInput
function derived.module(module, input, gradOutput, toInput, scale)
   if gradOutput == true then gradOutput = nil end
   toInput = toInput and module.gradInput ~= nil
   local gradInput = (toInput or scale)
      and region.run('backward', run, module, input, nil, gradOutput, toInput, scale)
   if toInput then module.gradInput = gradInput end
   return module.gradInput
end

---Differentiates `compute(input)` outside any region, for the input and for `parameters`,
---which are tracked. Recording must be on, and is left off.
---@param compute function
---@param module nn.Module
---@param input any
---@param gradOutput any
---@param toInput boolean
---@param parameters torch.Tensor[]
---@return any gradInput
---@return table<torch.Tensor, torch.Tensor> gradients by parameter
function derived.eagerly(compute, module, input, gradOutput, toInput, parameters)
   local frame = takeFrame(module) -- which is not given back, as its tensors are the results
   table.move(parameters, 1, #parameters, 1, frame.leaves)
   local alias = tree.map(input, toInput and watched or detached, frame)
   pairUp(module, compute(alias), gradOutput, frame.seeds)
   C.TH_setRecording(scope, false)
   differentiateResumably(frame)
   return toInput and tree.map(alias, gradientOf, frame), frame.gradients
end

---Differentiates a criterion's `compute`, into its `gradInput`.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return any gradInput
function derived.criterion(criterion, input, target)
   criterion.gradInput =
      region.run('backward', run, criterion, input, tree.map(target, detached), true, true)
   return criterion.gradInput
end

return derived
