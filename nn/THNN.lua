---Torch7's C library of layers, for third-party modules that call it:
---
---    input.THNN.Tanh_updateOutput(input:cdata(), self.output:cdata())
---
---The functions of Torch7's layers and criterions are there, except for the sparse linear layers.
---Calling any other is an error.
---@class nn.THNN
---@field NULL nil an absent optional tensor, as the FFI takes nil for a null pointer
local THNN = {}

local functions = setmetatable({}, {
   __index = function(known, name)
      if type(name) ~= 'string' then return nil end
      known[name] = require('nn.legacy.adapter')(name)
      return known[name]
   end,
})

---The functions for each tensor type, which are also its tensors' field `THNN`.
---@type table<string, table<string, function>>
THNN.kernels = { ['torch.FloatTensor'] = functions, ['torch.DoubleTensor'] = functions }

---The library has no state on the CPU.
function THNN.getState() return THNN.NULL end

---The pointer to a tensor, or `NULL` for none.
---@param x? torch.Tensor
---@return ffi.cdata*? pointer
function THNN.optionalTensor(x) return x and x:cdata() or THNN.NULL end

---Calls a function by name.
---@param name string
---@param tensorType string
---@param ... any
function THNN.runKernel(name, tensorType, ...)
   local kernels = THNN.kernels[tensorType]
   if not kernels then error(('THNN has no functions for %s'):format(tensorType), 2) end
   return kernels[name](...)
end

return THNN
