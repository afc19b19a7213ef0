---A transformer encoder with dropout, trained by AdamW under autograd.
require 'nn'

local place = require('bench.moonflow.device').place
local training = require 'bench.moonflow.training'

local F = nn.functional

local cases = {}

---@param type? 'bfloat16'|'half' for an autocast
function cases.step(layers, width, heads, tokens, batch, type)
   local model = nn.Sequential()
   for _ = 1, layers do
      model:add(
         nn.TransformerEncoderLayer(width, heads, { dimFeedforward = 4 * width, batchFirst = true })
      )
   end
   local optimizer = optim.AdamW(place(model):requireGrad(), { lr = 1e-4 })
   local data = place(torch.randn(2, batch, tokens, width))
   local function loss(x, target) return F.mseLoss(model:forward(x), target) end
   return training.step(optimizer, training.autocast(type, loss), data[1], data[2])
end

return cases
