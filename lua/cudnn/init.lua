---The `cudnn` package. The layers of `nn` use cuDNN by themselves on CUDA tensors, so this has its
---switches, and its names for those layers. Without a device, requiring it is an error.
require 'nn'
require('torch.internal.cuda').demand('cudnn')
require 'cunn'

local THC = require 'cutorch.internal.THC'

---cuDNN's switches, and the layers under the names that it gave them.
---@class cudnn
---@field benchmark boolean whether to time the engines for each new convolution, or to guess
---@field fastest boolean whether an engine may have as much workspace as there is memory
---@field deterministic boolean whether to use only engines whose results repeat exactly
---@field allowTF32 boolean whether float convolutions may round their inputs to TF32, as at first
---@field verbose boolean is kept, and changes nothing
---@field version integer cuDNN's, such as 90100 for 9.1.0
local cudnn = require 'cudnn.internal.package'
_G.cudnn = cudnn

cudnn.version, cudnn.verbose = require('cutorch.internal.facts').versions().cudnn, false

require('nn.protocol.builtIn')(function()
   require 'cudnn.layers'
   require 'cudnn.recurrent'
end)
require 'cudnn.convert'

require('cutorch.internal.switches')(cudnn, {
   benchmark = THC.THC_CUDNN_BENCHMARK,
   fastest = THC.THC_CUDNN_FASTEST,
   deterministic = THC.THC_CUDNN_DETERMINISTIC,
   allowTF32 = THC.THC_TF32_CONVOLUTION,
})

return cudnn
