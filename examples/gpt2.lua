---GPT-2, reading a text a piece at a time. It keeps the keys and values of what it has read, so
---that each further token costs one pass over the weights.
require 'nn'

local F = nn.functional

---@class examples.GPT2
---@field config table
---@field weights table<string, torch.Tensor>
---@field cache torch.Tensor layers x 2 x heads x positions x channels of a head
---@field length integer how many tokens it has read. Set it to 0 to start another text
local GPT2 = {}
GPT2.__index = GPT2

---@param config table as in the model's config.json
---@param checkpoint table<string, torch.Tensor> as in its model.safetensors
---@return examples.GPT2
function GPT2.new(config, checkpoint)
   local weights, heads = {}, config.n_head
   for name, tensor in pairs(checkpoint) do
      weights[name:gsub('^transformer%.', '')] = tensor:float()
   end
   local cache =
      torch.FloatTensor(config.n_layer, 2, heads, config.n_positions, config.n_embd / heads)
   return setmetatable({ config = config, weights = weights, cache = cache, length = 0 }, GPT2)
end

function GPT2:linear(name, x)
   return F.linear(x, self.weights[name .. '.weight']:t(), { bias = self.weights[name .. '.bias'] })
end

function GPT2:norm(name, x)
   return F.layerNorm(x, self.config.n_embd, {
      weight = self.weights[name .. '.weight'],
      bias = self.weights[name .. '.bias'],
      eps = self.config.layer_norm_epsilon,
   })
end

---@param name string
---@param x torch.Tensor tokens x channels
---@param cache torch.Tensor this layer's, up to the last of those tokens
---@param visible? torch.Tensor which positions each token may see, if not all
function GPT2:attend(name, x, cache, visible)
   local count = x:size(1)
   local qkv =
      self:linear(name .. '.c_attn', x):view(count, 3, self.config.n_head, -1):permute(2, 3, 1, 4)
   cache:narrow(3, self.length + 1, count):copy(qkv:narrow(1, 2, 2))
   local mixed = F.scaledDotProductAttention(qkv[1], cache[1], cache[2], { attnMask = visible })
   return self:linear(name .. '.c_proj', mixed:transpose(1, 2):contiguous():view(count, -1))
end

function GPT2:perceive(name, x)
   local hidden = F.gelu(self:linear(name .. '.c_fc', x), { approximate = 'tanh' })
   return self:linear(name .. '.c_proj', hidden)
end

---Reads more tokens, and scores each that could come next.
---@param ids integer[]
---@return torch.Tensor logits
function GPT2:read(ids)
   local length, limit = self.length + #ids, self.config.n_positions
   if length > limit then
      error(('the model reads up to %d tokens, not %d'):format(limit, length))
   end
   local words, positions = self.weights['wte.weight'], self.weights['wpe.weight']
   local x = words:index(1, torch.LongTensor(ids)):add(positions:narrow(1, self.length + 1, #ids))
   local visible = #ids > 1 and torch.ByteTensor(#ids, length):fill(1):tril(self.length) or nil
   for layer = 1, self.config.n_layer do
      local name, cache = 'h.' .. layer - 1, self.cache[layer]:narrow(3, 1, length)
      x:add(self:attend(name .. '.attn', self:norm(name .. '.ln_1', x), cache, visible))
      x:add(self:perceive(name .. '.mlp', self:norm(name .. '.ln_2', x)))
   end
   self.length = length
   return words * self:norm('ln_f', x[#ids])
end

return GPT2
