---What programs and files need from Torch7's C library and from its GPU packages.
require 'nn.legacy.scratch'
require 'nn.legacy.lending'

nn.THNN = require 'nn.THNN'

for name, functions in pairs(nn.THNN.kernels) do
   torch.getmetatable(name).THNN = functions
end
