-- The ops of TH/ops/fused.h as Lua functions. They are no part of the public headers.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

ffi.cdef [[
typedef struct { THRow row; double a, b; } SpecActivation;
typedef struct {
   double a[16], b[16];
   int row[16], x[16], y[16], z[16], result[4], inputs, steps, results;
} SpecProgram;

THTensor *TH_channelsLast(THScope *, THTensor *, THDtype);
THTensor *TH_groupNormSilu(THScope *, THTensor *, int64_t, THTensor *, THTensor *, double);
THTensor *TH_fusedConvolution(THScope *, THTensor *, THTensor *, THTensor *, THTensor *,
                              const THConvolution *, const SpecActivation *);
THTensor *TH_fusedLinear(THScope *, THTensor *, THTensor *, THTensor *, THTensor *,
                         const SpecActivation *);
THTensor *TH_packWeight(THScope *, THTensor *, const THConvolution *);
THTensor *TH_packedConvolution(THScope *, THTensor *, THTensor *, const THShape *, THTensor *,
                               THTensor *, const THConvolution *, const SpecActivation *);
THTensor *TH_packedLinear(THScope *, THTensor *, THTensor *, const THShape *, THTensor *,
                          THTensor *, const SpecActivation *);
THTensor *TH_program(THScope *, const SpecProgram *, THTensor **, THTensor **);
]]

local C, apply, header = TH.C, handles.apply, handles.header

local fused = {}

-- `how` has lists for stride, padding and dilation, and groups. It is nil for a linear layer.
local function settings(how)
   return how and ffi.new('THConvolution', { how.stride, how.padding, how.dilation, how.groups })
end

-- An activation is a row's name and its numbers, such as { 'leakyRelu', 0.1 }.
local function activation(f)
   return f and ffi.new('SpecActivation', C['TH_ROW_' .. f[1]], f[2] or 0, f[3] or 0)
end

function fused.channelsLast(x, like) return apply(C.TH_channelsLast, x, header(like or x).dtype) end

function fused.groupNormSilu(x, groups, weight, bias, epsilon)
   return apply(C.TH_groupNormSilu, x, groups, weight, bias, epsilon)
end

function fused.product(x, weight, bias, residual, how, f)
   if not how then return apply(C.TH_fusedLinear, x, weight, bias, residual, activation(f)) end
   return apply(C.TH_fusedConvolution, x, weight, bias, residual, settings(how), activation(f))
end

-- The same product as a function of x, the bias and the residual, through a packed weight.
function fused.packed(weight, how, f)
   local sizes = weight:size():totable()
   local shape = ffi.new('THShape', #sizes, sizes)
   how, f = settings(how), activation(f)
   local packed = apply(C.TH_packWeight, weight, how)
   return function(x, bias, residual)
      if not how then return apply(C.TH_packedLinear, x, packed, shape, bias, residual, f) end
      return apply(C.TH_packedConvolution, x, packed, shape, bias, residual, how, f)
   end,
      packed
end

-- A step is a row's name and its operands, with fields `a` and `b`. Values count from 1.
function fused.program(inputs, steps, results)
   local p = ffi.new('SpecProgram', { inputs = #inputs, steps = #steps, results = #results })
   for i, step in ipairs(steps) do
      p.row[i - 1], p.a[i - 1], p.b[i - 1] = C['TH_ROW_' .. step[1]], step.a or 0, step.b or 0
      p.x[i - 1], p.y[i - 1], p.z[i - 1] = step[2] - 1, (step[3] or 1) - 1, (step[4] or 1) - 1
   end
   for i, value in ipairs(results) do
      p.result[i - 1] = value - 1
   end
   local given, made = ffi.new('THTensor *[8]', inputs), ffi.new('THTensor *[4]')
   return TH.call(function()
      local tensors = {}
      if C.TH_program(TH.scope, p, given, made) == nil then return tensors end
      for i = 1, #results do
         tensors[i] = handles.adopt(made[i - 1])
      end
      return tensors
   end)
end

return fused
