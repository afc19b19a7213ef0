local TH = require 'torch.internal.TH'

---@class cudnn
local cudnn = require 'cudnn.internal.package'

local CONVERTIBLE = {}
for name in
   ([[
   ReLU Tanh Sigmoid SoftMax LogSoftMax SpatialSoftMax SpatialLogSoftMax SpatialCrossMapLRN
   BatchNormalization SpatialBatchNormalization VolumetricBatchNormalization
   SpatialConvolution SpatialDilatedConvolution SpatialFullConvolution
   VolumetricConvolution VolumetricDilatedConvolution VolumetricFullConvolution
   SpatialMaxPooling SpatialAveragePooling VolumetricMaxPooling VolumetricAveragePooling
]]):gmatch('%w+')
do
   CONVERTIBLE[name] = true
end

---Makes the layers of a network those of the other package, in place, wherever both have them. The
---results and the speed stay the same.
---@param network nn.Module
---@param target table the package `cudnn` or `nn`
---@param excluded? fun(module: nn.Module): boolean whether to leave a module and its parts alone
---@return nn.Module network
function cudnn.convert(network, target, excluded)
   if target ~= cudnn and target ~= nn then TH.raise('convert: the target must be cudnn or nn') end
   local from, to = target == nn and 'cudnn' or 'nn', target == nn and 'nn' or 'cudnn'
   local function visit(module)
      if excluded and excluded(module) then return end
      local name = torch.type(module):match('^' .. from .. '%.(%w+)$')
      if CONVERTIBLE[name] then torch.setmetatable(module, to .. '.' .. name) end
      for _, part in ipairs(module.modules or {}) do
         visit(part)
      end
   end
   if not torch.isTypeOf(network, nn.Module) and not torch.isTypeOf(network, nn.Criterion) then
      TH.raise('convert: expected a module, got a %s', torch.type(network))
   end
   visit(network)
   return network
end
