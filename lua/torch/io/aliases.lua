---What to load in place of a class that is not defined, by the name in the file. An entry is the
---name of another class. Where that class cannot read the object as it is stored, the entry is a
---table of the name and a function to use as the `read` method:
---
---    aliases['cudnn.ReLU'] = 'nn.ReLU'
---    aliases['old.Pair'] = { class = 'new.Pair', read = function(object, file, version) end }
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local torch = require 'torch.internal.package'

---@type table<string, string|{ class: string, read: function }>
local aliases = {}

for _, kind in ipairs { 'Tensor', 'Storage' } do
   for _, name in ipairs { 'Byte', 'Char', 'Short', 'Int', 'Long', 'Double', 'BFloat16' } do
      aliases['torch.Cuda' .. name .. kind] = 'torch.' .. name .. kind
   end
   aliases['torch.Cuda' .. kind] = 'torch.Float' .. kind
end

---Torch7's programs give floats to such a model on the CPU, where its halves could not compute.
---cutorch stores them as their bytes, even in an ASCII file.
local function readHalves(floats, file)
   local stream, halves = Stream.of(file, 'read', 'readable'), torch.HalfStorage()
   local count, binary = stream:readNumber(TH.C.TH_LONG), stream.file.binary
   stream.file.binary = true
   stream:readStorage(halves, count)
   stream.file.binary = binary
   floats:resize(count):copy(halves)
end

aliases['torch.CudaHalfTensor'] = 'torch.FloatTensor'
aliases['torch.CudaHalfStorage'] = { class = 'torch.FloatStorage', read = readHalves }

return aliases
