local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local layers = require 'test.support.layers'
local resample = require 'nn.layers.internal.resample'

local T = layers.T

local cases = {
   { 'UpSampling of volumes', function() return nn.UpSampling(2), T(1, 2, 2, 1, 2) end },
   {
      'UpSampling to a size',
      function() return nn.UpSampling({ oheight = 3, owidth = 4 }, 'bilinear'), T(2, 1, 2, 3) end,
   },
}
layers.withBatches(cases, {
   { 'SpatialZeroPadding', { 1, 2, -1, 0 }, { 2, 3, 2 } },
   { 'SpatialReflectionPadding', { 2, -1, 1, 1 }, { 1, 2, 4 } },
   { 'SpatialReplicationPadding', { 2, 0, -1, 3 }, { 2, 2, 2 } },
   { 'VolumetricReplicationPadding', { 1, 0, 0, 1, 2, -1 }, { 1, 2, 2, 2 } },
   { 'SpatialUpSamplingNearest', { 3 }, { 2, 2, 1 } },
   { 'SpatialUpSamplingBilinear', { 2 }, { 1, 2, 3 } },
   { 'SpatialUpSamplingBilinear', { { oheight = 2, owidth = 5 } }, { 2, 3, 2 } },
})
layers.check('padding and upsampling layers', cases)

describe('padding', function()
   local function padded(before, after, mode, value)
      return resample.pad(torch.range(1, 4), { before }, { after }, mode, value):totable()
   end

   it('fills the margins as its mode says', function()
      assert.same({ 9, 9, 1, 2, 3, 4, 9 }, padded(2, 1, 'constant', 9))
      assert.same({ 3, 2, 1, 2, 3, 4, 3 }, padded(2, 1, 'reflect'))
      assert.same({ 1, 1, 1, 2, 3, 4, 4 }, padded(2, 1, 'replicate'))
      assert.same({ 3, 4, 1, 2, 3, 4, 1 }, padded(2, 1, 'circular'))
   end)

   it('crops by a negative amount', function()
      assert.same({ 3, 4, 0, 0 }, padded(-2, 2))
      assert.same({ 3, 4, 3, 2 }, padded(-2, 2, 'reflect'))
      assert.same({ 1, 1, 2 }, padded(1, -2, 'replicate'))
      assert.same({ 3, 4, 3, 4 }, padded(-2, 2, 'circular'))
   end)

   it('never returns its input', function()
      for _, mode in ipairs { 'constant', 'reflect' } do
         local x = torch.ones(2)
         resample.pad(x, { 0 }, { 0 }, mode):zero()
         assert.equal(2, x:sum())
      end
   end)

   it('refuses amounts that the input cannot supply', function()
      assert.raises(function() padded(4, 0, 'reflect') end, 'up to 3, not 4')
      assert.raises(function() padded(0, 5, 'circular') end, 'up to 4, not 5')
      assert.raises(function() padded(-3, -2) end, 'too small')
      assert.raises(function() padded(1, 1, 'mirror') end, 'mirror')
      assert.raises(function() nn.SpatialZeroPadding(-1):forward(T(1, 2, 5)) end, 'nothing is left')
   end)

   it('has first and second derivatives', function()
      for _, mode in ipairs { 'constant', 'reflect', 'replicate', 'circular' } do
         local function f(x) return resample.pad(x, { 1, -1 }, { 1, 2 }, mode, 3):pow(2) end
         gradcheck(f, { T(2, 3) }, { second = true })
      end
   end)
end)

describe('interpolation', function()
   local function resized(values, size, ...)
      return resample.interpolate(torch.Tensor(values), { size }, ...)
   end

   it('takes the nearest element that is not beyond', function()
      assert.close({ 1, 1, 2, 2, 3 }, resized({ 1, 2, 3 }, 5, 'nearest'))
      assert.close({ 1, 1, 2, 3 }, resized({ 1, 2, 3 }, 4, 'nearest', false, { 1.5 }))
      assert.close({ 1, 2, 3 }, resized({ 1, 2, 3 }, 3, 'nearest', false, { 1.1 }))
      assert.close({ 1, 1, 2, 2 }, resized({ 1, 2 }, 4, 'nearest', false, { 2.3 }))
   end)

   it('repeats each element equally for any whole factor', function()
      for factor = 1, 60 do
         local expected = torch.range(1, 3):view(3, 1):repeatTensor(1, factor):view(-1)
         assert.close(expected, resized({ 1, 2, 3 }, 3 * factor, 'nearest'))
      end
   end)

   it('aligns either the edges or the corners', function()
      assert.close({ 0, 3, 9, 12 }, resized({ 0, 12 }, 4, 'linear'))
      assert.close({ 0, 4, 8, 12 }, resized({ 0, 12 }, 4, 'linear', true))
      assert.close({ 5 }, resized({ 5, 12 }, 1, 'linear', true))
   end)

   it(
      'overshoots a step when cubic',
      function()
         assert.close({ 0, -3, 0, 16, 32, 35, 32 }, resized({ 0, 0, 32, 32 }, 7, 'cubic', true))
      end
   )

   it('is linear along each dimension, in any layout', function()
      local x = torch.ger(torch.range(0, 2), torch.range(0, 3))
      local expected = torch.ger(torch.linspace(0, 2, 7), torch.linspace(0, 3, 3))
      assert.close(expected, resample.interpolate(draw.layout(x), { 7, 3 }, 'linear', true))
   end)

   it('has first and second derivatives', function()
      for _, mode in ipairs { 'nearest', 'linear', 'cubic' } do
         local function f(x) return resample.interpolate(x, { 3, 2 }, mode):pow(2) end
         gradcheck(f, { T(2, 3) }, { second = true })
      end
   end)

   it('refuses senseless sizes', function()
      assert.raises(function() resized({ 1, 2 }, 0, 'linear') end, 'to 0')
      assert.raises(function() nn.SpatialUpSamplingNearest(1.5) end, '1.5')
      assert.raises(function() nn.SpatialUpSamplingBilinear { owidth = 2 } end, 'oheight')
   end)
end)
