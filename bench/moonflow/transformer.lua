---A transformer encoder with dropout, trained by AdamW under autograd.
require 'nn'

local training = require 'bench.moonflow.training'

local F = nn.functional

local cases = {}

---@param forward? fun(model: nn.Module, input: torch.Tensor): torch.Tensor
function cases.step(layers, width, heads, tokens, batch, forward)
   local model = nn.Sequential()
   for _ = 1, layers do
      model:add(
         nn.TransformerEncoderLayer(width, heads, { dimFeedforward = 4 * width, batchFirst = true })
      )
   end
   forward = forward or model.forward
   local optimizer = optim.AdamW(model:requireGrad(), { lr = 1e-4 })
   local input, target = torch.randn(batch, tokens, width), torch.randn(batch, tokens, width)
   return training.step(optimizer, function() return F.mseLoss(forward(model, input), target) end)
end

return cases
