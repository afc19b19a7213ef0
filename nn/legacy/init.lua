---What programs and files need from Torch7's C library and from its GPU packages.
require 'nn.legacy.scratch'
require 'nn.legacy.unbound'
require 'nn.legacy.signatures' -- now, while the classes are the built-in ones

nn.THNN = require 'nn.THNN'

for name, functions in pairs(nn.THNN.kernels) do
   torch.getmetatable(name).THNN = functions
end
