require 'nn'
require 'torch.assertions'

local F, ops = nn.functional, torch.ops

describe('rotary #kernel', function()
   it('turns element i of each head with element i + width / 2', function()
      local angles = torch.Tensor { { { math.pi / 2, 0 } } }
      local x = torch.range(1, 8):view(1, 1, 8)
      local turned = ops.rotary(x, torch.cos(angles), torch.sin(angles))
      assert.close({ -3, 2, 1, 4, -7, 6, 5, 8 }, turned:view(-1))
   end)

   it('has derivatives, for the angles too', function()
      local x, cosines, sines = torch.randn(2, 3, 12), torch.randn(1, 3, 3), torch.randn(2, 3, 3)
      assert.tensor.gradcheck(function(y) return ops.rotary(y, cosines, sines) end, x)
      assert.tensor.gradcheck(ops.rotary, { x, cosines, sines })
   end)

   it('takes angles in float beside 16 bits, and refuses others that do not fit', function()
      local x, angles = torch.randn(2, 40, 128):bfloat16(), torch.randn(2, 40, 32):float()
      assert.close(
         ops.rotary(x:float(), angles, angles),
         ops.rotary(x, angles, angles):float(),
         1e-2
      )
      assert.raises(function() ops.rotary(x:narrow(3, 1, 100), angles, angles) end, 'cannot turn')
   end)
end)

describe('attendByHeads', function()
   local function split(x) return x:view(2, 5, -1, 4):transpose(2, 3) end

   it('is the same at once and in pieces with a cache', function()
      local q, k, v = torch.randn(2, 5, 16), torch.randn(2, 5, 8), torch.randn(2, 5, 8)
      local how = { isCausal = true, enableGqa = true }
      local expected = F.scaledDotProductAttention(split(q), split(k), split(v), how)
      assert.close(expected, split(ops.attendByHeads(q, k, v, 4, nil, 0.5, true, 0, nil, 0)))
      local cache = torch.Tensor(2, 2, 2, 5, 4):fill(0 / 0)
      local function piece(first, count)
         local function of(x) return x:narrow(2, first, count) end
         return ops.attendByHeads(of(q), of(k), of(v), 4, nil, 0.5, true, 0, cache, first - 1)
      end
      assert.close(expected, split(torch.cat({ piece(1, 2), piece(3, 1), piece(4, 2) }, 2)))
      cache = cache:narrow(4, 1, 4)
      assert.raises(function() piece(4, 2) end, 'attendByHeads', 'no 2 elements')
   end)
end)
