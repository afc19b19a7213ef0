local function withGrad(gradient)
   local parameter = gradient:clone():requireGrad()
   parameter.grad = gradient
   return parameter
end

describe('clipGradNorm', function()
   local totals = { [0] = 2, [1] = 19, [2] = 13, [math.huge] = 12, [-math.huge] = 3 }
   for normType, total in pairs(totals) do
      it(('of type %s scales gradients of any type by one factor'):format(normType), function()
         local a, b = withGrad(torch.FloatTensor { 3, -4 }), withGrad(torch.Tensor { 12 })
         assert.close(total, nn.utils.clipGradNorm({ a, b }, 100, { normType = normType }))
         assert.close({ 3, -4 }, a.grad, 0)
         nn.utils.clipGradNorm({ a, b }, total / 2, { normType = normType })
         assert.close({ { 1.5, -2 }, { 6 } }, { a.grad, b.grad }, 1e-5)
      end)
   end

   it('counts and scales a shared gradient once', function()
      local layer = nn.Linear(1, 1)
      layer.gradWeight:fill(3)
      layer.gradBias:fill(4)
      local twin = layer:clone('weight', 'bias', 'gradWeight', 'gradBias')
      assert.close(5, nn.utils.clipGradNorm(nn.Sequential():add(layer):add(twin), 1))
      assert.close({ 0.8 }, layer.gradBias, 1e-5)
   end)

   it('can refuse a total that is not finite, and then changes nothing', function()
      local a = withGrad(torch.Tensor { 5, math.huge })
      assert.raises(
         function() nn.utils.clipGradNorm(a, 1, { errorIfNonfinite = true }) end,
         'non-finite'
      )
      assert.close({ 5, math.huge }, a.grad)
   end)
end)

describe('clipGradValue', function()
   it('limits each element', function()
      local a = withGrad(torch.Tensor { -3, 0.5, 3 })
      nn.utils.clipGradValue({ a, torch.ones(1):requireGrad() }, 1)
      assert.close({ -1, 0.5, 1 }, a.grad)
      assert.raises(function() nn.utils.clipGradValue(nil, 1) end, 'clipGradValue', 'nil')
   end)
end)
