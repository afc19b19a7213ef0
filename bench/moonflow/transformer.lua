---A transformer encoder with dropout, trained by AdamW under autograd.
require 'nn'
require 'optim'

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
   return function()
      optimizer:zeroGrad()
      F.mseLoss(forward(model, input), target):backward()
      optimizer:step()
   end
end

return cases
