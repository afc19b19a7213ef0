---The setting in which a module's `compute` runs: a region, where TH defers ops until their values
---are read (TH/scope.h), and the writes to the module's buffers that end it.
local TH = require 'torch.internal.TH'
local context = require 'nn.protocol.context'
local handles = require 'torch.internal.handles'
local tree = require 'torch.internal.tree'

local C, scope, kindOf, sharesStorage = TH.C, TH.scope, handles.kindOf, handles.sharesStorage

local region = {}

---What the passes in progress are going to write: buffer, value, buffer, value...
local writes, written = {}, 0

---Where the innermost pass's writes begin.
local first = 1

local function forgetWrites()
   for i = first, written do
      writes[i] = false
   end
   written = first - 1
end

---Calls `work` with up to six arguments in a region, and returns its result.
---@param mode 'forward'|'backward'
---@param work function
---@return any
function region.run(mode, work, a, b, c, d, e, f)
   local outerMode, outerRegion, outerFirst = context.mode, context.region, first
   local recording, mark =
      C.TH_setRecording(scope, mode == 'backward'), tonumber(C.TH_openRegion(scope))
   context.mode, context.region, first = mode, mode, written + 1
   local ok, result = pcall(work, a, b, c, d, e, f)
   if written >= first then forgetWrites() end
   context.mode, context.region, first = outerMode, outerRegion, outerFirst
   C.TH_closeRegion(scope, mark)
   C.TH_setRecording(scope, recording)
   if not ok then error(result, 0) end
   return result
end

---Arranges for `buffer` to get `value` at the next flush.
---@param buffer torch.Tensor
---@param value torch.Tensor
---@return torch.Tensor buffer
function region.write(buffer, value)
   writes[written + 1], writes[written + 2], written = buffer, value, written + 2
   return buffer
end

local function assignAll()
   -- One write is the usual case, and a loop would keep its callers from being compiled.
   if written == first + 1 then return C.TH_assign(scope, writes[first], writes[written]) end
   for i = first, written, 2 do
      C.TH_route(scope, writes[i], writes[i + 1])
   end
   for i = first, written, 2 do
      C.TH_assign(scope, writes[i], writes[i + 1])
   end
end

---Makes the writes of this pass, all announced first so that each op can fill its buffers directly.
function region.flush()
   if written < first then return end
   TH.call(assignAll)
   if written > first + 1 then return forgetWrites() end
   writes[first], writes[written], written = false, false, first - 1
end

---Whether `buffer` is a tensor of the type of the tensor `value`.
---@param buffer any
---@param value torch.Tensor
---@return boolean
function region.sameType(buffer, value)
   return type(buffer) == 'userdata' and getmetatable(buffer) == getmetatable(value)
end

local sameType, write = region.sameType, region.write

---Arranges for `buffer`, a module's output or gradInput, to get `value`, which was computed from
---`source`. Returns the buffer, or a new one if it will not do.
---@param module nn.Module|nn.Criterion
---@param inPlace? boolean whether `source` is to get the values, and `buffer` to view that
---@return any buffer
function region.store(module, buffer, value, source, inPlace)
   local kind = kindOf(value)
   if kind == 'table' then
      local stored = torch.type(buffer) == 'table' and buffer ~= source and buffer or {}
      for key in pairs(stored) do
         if value[key] == nil then stored[key] = nil end
      end
      for key, item in pairs(value) do
         stored[key] = region.store(module, stored[key], item, source, inPlace)
      end
      return stored
   end
   if kind ~= 'tensor' then return value end
   if not sameType(buffer, value) or buffer == source then buffer = handles.newLike(value) end
   if module.isView and not C.TH_isTemporary(value) then return buffer:set(value) end
   if
      inPlace
      and sameType(source, value)
      and source:isSameSizeAs(value)
      and not C.TH_mayRepeat(source)
   then
      write(source, value)
      return buffer:set(source)
   end
   -- A buffer that views other memory, from an earlier call or from a file, must not be written
   -- through.
   if module.isView or module.inplace or tree.any(source, sharesStorage, buffer) then
      buffer:set()
   end
   return write(buffer, value)
end

return region
