require 'nn'
local cases = require 'test.support.cases'
local gradcheck = require 'test.support.gradcheck'
local layers = require 'test.support.layers'

local T, V, L = layers.T, torch.DoubleTensor, torch.LongTensor

cases.check('shape layers', {
   { 'Contiguous', {}, { 3 }, { 2, 3 } },
   { 'Copy', {}, { 3 }, { 2, 3 } },
   { 'Convert', { 'chw', 'hwc' }, { 2, 3, 2 }, { 2, 2, 3, 2 } },
   { 'Convert', { 'hbw', 'bf' }, { 3, 2 }, { 3, 2, 2 } },
   { 'Reshape', { 3, 2 }, { 6 }, { 2, 6 } },
   { 'View', { 6 }, { 2, 3 }, { 2, 3, 2 } },
   { 'Collapse', { 2 }, { 2, 3 }, { 2, 2, 2 } },
   { 'Squeeze', {}, { 1, 1 }, { 1, 3, 1, 2 } },
   { 'Squeeze', { 1, 2 }, { 1, 3 }, { 2, 1, 3 } },
   { 'Unsqueeze', { 1, 1 }, { 3 }, { 2, 3 } },
   { 'Transpose', { { 1, 2 }, { 2, -1 } }, { 2, 3 }, { 2, 3, 2 } },
   { 'Narrow', { -1, 2, -2 }, { 5 }, { 2, 4 } },
   { 'Select', { -1, -2 }, { 3 }, { 2, 4 } },
   { 'Replicate', { 2, 2, 1 }, { 3 }, { 2, 3 } },
   { 'Padding', { 1, -2, 1, 7, 2 }, { 3 }, { 2, 3 } },
   { 'PixelShuffle', { 2, 3 }, { 6, 1, 2 }, { 2, 6, 1, 1 } },
   { 'PixelUnshuffle', { 2 }, { 1, 2, 4 }, { 2, 1, 2, 2 } },
})

layers.check('layers that pick or ignore values', {
   { 'Index', function() return nn.Index(1), { T(3), L { 3, 1, 3 } } end },
   { 'Index of a batch', function() return nn.Index(2), { T(2, 3), L { 3, 1, 3 } } end },
   {
      'MaskedSelect',
      function() return nn.MaskedSelect(), { T(2, 2), torch.ByteTensor { { 1, 0 }, { 1, 1 } } } end,
   },
   { 'Constant', function() return nn.Constant(T(2), 1), T(3) end, autograd = false },
   { 'Constant of a batch', function() return nn.Constant(4, 1), T(2, 3) end, autograd = false },
   { 'OneHot', function() return nn.OneHot(3), L { 2, 3 } end, autograd = false },
})

describe('shape layers', function()
   local function sizesAfter(module, ...) return module:forward(T(...)):size():totable() end
   local function valuesAfter(module, values) return module:forward(V(values)):totable() end

   it('tell a batch from a sample', function()
      assert.same({ 3, 2 }, sizesAfter(nn.Reshape(3, 2), 2, 3))
      assert.same({ 1, 3, 2 }, sizesAfter(nn.Reshape(3, 2), 1, 6))
      assert.same({ 3, 2 }, sizesAfter(nn.Reshape(torch.LongStorage { 3, 2 }, false), 1, 6))
      assert.same({ 4, 3 }, sizesAfter(nn.Reshape(-1, true), 4, 3, 1))
      assert.same({ 1, 3 }, sizesAfter(nn.Squeeze():setNumInputDims(2), 1, 1, 3))
      assert.same({ 5, 3, 2 }, sizesAfter(nn.Transpose({ 1, 2 }):setNumInputDims(2), 5, 2, 3))
      assert.same({ 5, 4, 3 }, sizesAfter(nn.Replicate(4, 1, 1), 5, 3))
      assert.same({ 4, 5, 3 }, sizesAfter(nn.Convert('chw', 'hwc'), 3, 4, 5))
      assert.same({ 60 }, sizesAfter(nn.Convert('chw', 'f'), 3, 4, 5))
   end)

   it('take the first input of Unsqueeze for a sample', function()
      local module = nn.Unsqueeze(1)
      assert.same({ 1, 3 }, sizesAfter(module, 3))
      assert.same({ 2, 1, 3 }, sizesAfter(module, 2, 3))
   end)

   it('count from either end', function()
      local x = { 1, 2, 3, 4 }
      assert.same({ 2, 3 }, valuesAfter(nn.Narrow(1, 2, -2), x))
      assert.same({ 1 }, valuesAfter(nn.Narrow(1, -1, 3), x))
      assert.same({ 3 }, valuesAfter(nn.Select(1, -2), x))
      assert.same({ 0, 1, 2, 3, 4 }, valuesAfter(nn.Padding(1, -1), x))
      assert.same({ 1, 2, 3, 4, 0, 0 }, valuesAfter(nn.Padding(1, 2), x))
      assert.same({ 1, 2, 3, 7, 4 }, valuesAfter(nn.Padding(1, 1, 1, 7, 2), x))
   end)

   it('share memory only where Torch7 does', function()
      local x = T(2, 3)
      local function shares(module) return module:forward(x):storage() == x:storage() end
      for _, module in ipairs { nn.Reshape(6), nn.Squeeze(), nn.Replicate(2), nn.Copy() } do
         assert.is_true(shares(module), tostring(module))
      end
      for _, module in ipairs { nn.Narrow(1, 1), nn.Select(1, 1), nn.Copy(nil, nil, true) } do
         assert.is_false(shares(module), tostring(module))
      end
   end)

   it('give contiguous results for transposed arguments', function()
      for _, module in ipairs { nn.Contiguous(), nn.Reshape(2, 2), nn.Transpose { 1, 2 } } do
         local x = T(2, 2):t()
         assert.is_true(module:forward(x):isContiguous(), tostring(module))
         assert.is_true(module:backward(x, T(2, 2):t()):isContiguous(), tostring(module))
      end
   end)

   it('convert types on the way there and back', function()
      local copy, x = nn.Copy('torch.DoubleTensor', 'torch.FloatTensor', nil, true):double(), T(3)
      assert.equal('torch.FloatTensor', copy:forward(x):type())
      assert.equal('torch.DoubleTensor', copy:backward(x, x:float()):type())
      assert.equal('torch.FloatTensor', nn.Convert():float():forward(L { 1 }):type())
   end)

   it('encode indices and numbers in OneHot', function()
      assert.same({ { 0, 0, 1 }, { 1, 0, 0 } }, valuesAfter(nn.OneHot(3), { 3, 1 }))
      assert.same({ 0, 1, 0 }, nn.OneHot(3):forward(2):totable())
   end)

   it('name what does not fit', function()
      for message, module in pairs {
         ['4321'] = nn.Reshape(4321),
         ['no dimension 3'] = nn.Select(3, 1),
         ['index 9'] = nn.Select(1, 9),
         ['offset 2 and length 5'] = nn.Narrow(2, 2, 5),
         ['dimension 4'] = nn.Replicate(2, 4),
         ['dimension 5'] = nn.Unsqueeze(5),
         ['index 8'] = nn.Padding(1, 1, nil, 0, 8),
         ['layout "bchw"'] = nn.Convert('bchw', 'bf'),
         ['expected a table'] = nn.Index(1),
      } do
         assert.error_matches(function() module:forward(T(2, 3)) end, message)
      end
      assert.error_matches(function() nn.OneHot(3):forward(L { 4321 }) end, '4321')
   end)
end)

describe('pixel shuffle', function()
   it('moves each channel to its place in a block, and back', function()
      for _ = 1, 10 do
         local h, w, c = torch.random(3), torch.random(3), torch.random(2)
         local x = T(2, 3, 2, c * h * w):transpose(2, 4)
         local y = nn.PixelShuffle(h, w):forward(x)
         assert.same({ 2, c, 2 * h, 3 * w }, y:size():totable())
         for k = 0, c * h * w - 1 do
            local plane = y:select(2, math.floor(k / (h * w)) + 1)
            local blocks = plane:unfold(2, h, h):unfold(3, w, w)
            assert.close(
               x:select(2, k + 1),
               blocks:select(5, k % w + 1):select(4, math.floor(k / w) % h + 1)
            )
         end
         assert.close(x, nn.PixelUnshuffle(h, w):forward(y))
      end
   end)

   it('has a second derivative', function()
      local function squared(x) return torch.pow(nn.PixelShuffle(2, 1):forward(x), 2) end
      gradcheck(squared, { T(2, 1, 2) }, { second = true })
   end)

   it('gives the numbers that do not divide', function()
      assert.error_matches(
         function() nn.PixelShuffle(2, 3):forward(T(8, 1, 1)) end,
         '8 channels .* 2 x 3'
      )
      assert.error_matches(
         function() nn.PixelUnshuffle(2, 3):forward(T(1, 6, 4)) end,
         '6 x 4 .* 2 x 3'
      )
      assert.error_matches(function() nn.PixelShuffle(2):forward(T(4, 4)) end, 'channels, height')
      assert.error_matches(function() nn.PixelShuffle(2, 0) end, 'not 0')
      assert.error_matches(function() nn.PixelShuffle(1.5) end, 'not 1.5')
   end)
end)
