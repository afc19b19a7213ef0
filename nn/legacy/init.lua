---What programs and files need from Torch7's C library and from its GPU packages.
require 'nn.legacy.cudnn'
require 'nn.legacy.scratch'

nn.THNN = require 'nn.THNN'

for name, functions in pairs(nn.THNN.kernels) do
   torch.getmetatable(name).THNN = functions
end

-- Torch7 had a file for each class, which other packages require by name: `require 'nn.Linear'`.
table.insert(package.loaders, function(name)
   local member = nn[name:match('^nn[./]([%w_]+)$')]
   return member and function() return member end
end)
