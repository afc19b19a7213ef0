---Captures a function as ops that ONNX can say. The rest are lowered, in the capture at each size,
---so that the formulas of sizes are fitted to their simpler forms.
local TH = require 'torch.internal.TH'
local capture = require 'nn.graph.capture'
local dynamic = require 'nn.graph.dynamic'
local ffi = require 'ffi'
local ir = require 'nn.onnx.export.ir'
local translations = require 'nn.onnx.export.translations'

local C = TH.C

---@param hasFreeSizes boolean
---@return boolean hasLowered
local function lowerOnce(graph, hasFreeSizes)
   local instructions = ir.read(graph)
   local chosen, isAnyChosen = ffi.new('bool[?]', #instructions), false
   for _, instruction in ipairs(instructions) do
      if instruction.op == 'host' then
         local place = instruction.place or 'an unknown place'
         TH.raise('a file cannot hold the call of a Lua function at %s', place)
      end
      chosen[instruction.position] = not translations.canSay(instruction, hasFreeSizes)
      isAnyChosen = isAnyChosen or chosen[instruction.position]
   end
   if isAnyChosen and not C.TH_lowerInstructions(graph, #instructions, chosen) then
      local problem = ffi.string(C.TH_takeError())
      TH.raise('%s', (problem:gsub('has no form in simpler ops', 'has no counterpart in ONNX')))
   end
   return isAnyChosen
end

---@param source function|table
---@param tensors torch.Tensor[]
---@param skeleton nn.graph.Skeleton
---@param axes nn.graph.Axis[]
---@return nn.graph.Plan
local function captureForExport(source, tensors, skeleton, axes)
   local function exporting(...)
      C.TH_captureForExport()
      return capture.call(source, ...)
   end
   local function captureAt(shapes)
      local plan = capture.plan(exporting, tensors, skeleton, shapes)
      repeat
         local hasLowered = lowerOnce(plan.handle, #axes > 0)
      until not hasLowered
      return plan
   end
   -- Shapes that are given keep padding and resizing whole, even if no size is to vary.
   if #axes == 0 then return captureAt(dynamic.shapesOf(axes, tensors)) end
   return dynamic.plan(captureAt, axes, tensors)
end

-- Compiled code would hold on to the closures, and so to the model.
jit.off(captureForExport, true)

return captureForExport
