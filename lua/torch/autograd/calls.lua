---Calls that Lua computes and differentiates itself, as single nodes of the tape.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local autocast = require 'torch.autograd.autocast'
local callbacks = require 'torch.autograd.callbacks'
local handles = require 'torch.internal.handles'

local C, scope, kindOf = TH.C, TH.scope, handles.kindOf

local calls = {}

---@param x any
---@return boolean
function calls.isTracked(x) return kindOf(x) == 'tensor' and C.TH_isTracked(scope, x) end

---Whether `value` is a tensor that can have a gradient.
---@param value any
---@return boolean
function calls.isFloating(value) return kindOf(value) == 'tensor' and handles.isFloating(value) end

local function record(inputs, results, derivative)
   local from, inputCount = arguments.tensorList(inputs, 'autograd')
   local to, resultCount = arguments.tensorList(results, 'autograd')
   local ticket, tracked = C.TH_recordCallback(scope, inputCount, from, resultCount, to), {}
   if ticket == nil then return nil end
   callbacks.add(ticket, derivative)
   for i = 1, resultCount do
      tracked[i] = handles.adopt(to[i - 1])
   end
   return tracked
end

---Records that `results` were computed from `inputs`, and returns tracked copies of them.
---@param name string to blame in an error
---@param inputs torch.Tensor[]
---@param results torch.Tensor[] floating ones
---@param derive fun(request: torch.autograd.Request): table<integer, any> the inputs' gradients. It
---runs under the present autocast, and is let go, with all that it holds, by a pass that does not
---retain the graph
---@return torch.Tensor[]
function calls.record(name, inputs, results, derive)
   local count, kept = #inputs, { derive, autocast = autocast.current }
   return TH.call(record, inputs, results, function(request)
      if not kept[1] then
         TH.raise(
            'backward: %s: its saved tensors were freed by an earlier backward pass, which needs '
               .. 'retainGraph if another is to follow',
            name
         )
      end
      local gradients = autocast.within(kept.autocast, kept[1], request)
      if not request.retainGraph then
         kept[1], kept.autocast = nil, nil
      end
      for i = 1, count do
         if request:wants(i) then request:answer(i, gradients[i], name) end
      end
   end)
end

---During a capture: has each run of the graph call `f(...)`. Whoever captures provides it.
---@type fun(f: function, ...: any): ...
calls.leaveToLua = nil

-- Saved tensors

local versions = setmetatable({}, { __mode = 'k' })

local versionOf = handles.versionOf

---x as it is, whatever is later done to it with `resize` or `set`.
---@param x torch.Tensor
---@return torch.Tensor
function calls.save(x)
   local saved = handles.apply(C.TH_saveForBackward, x)
   versions[saved] = versionOf(x)
   return saved
end

---Returns what `calls.save` gave, having checked that its elements are unchanged.
---@param saved torch.Tensor
---@param name string
---@return torch.Tensor
function calls.restore(saved, name)
   if versions[saved] ~= versionOf(saved) then
      TH.raise(
         'backward: %s: it needs %s that has since been changed in place',
         name,
         arguments.describe(saved)
      )
   end
   return saved
end

return calls
