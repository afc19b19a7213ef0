---A layer of a GPT, with heads of 64 channels.
require 'nn'

local F = nn.functional

local Decoder, Block = torch.class('nn.BenchDecoder', 'nn.Block')

---@param width integer
---@param approximate? 'tanh' for the GELU
function Decoder:__init(width, approximate)
   Block.__init(self)
   self.gelu = { approximate = approximate }
   self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
   self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
   self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
end

function Decoder:compute(x)
   local heads = self.qkv(self.norm1(x)):split(x:size(3), 3)
   for i, part in ipairs(heads) do
      heads[i] = part:unfold(3, 64, 64):transpose(2, 3)
   end
   local mixed = F.scaledDotProductAttention(heads[1], heads[2], heads[3], { isCausal = true })
   x = x + self.project(F.flatten(mixed:transpose(2, 3), { startDim = 3 }))
   return x + self.down(F.gelu(self.up(self.norm2(x)), self.gelu))
end
