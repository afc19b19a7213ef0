local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local F, Tensor = nn.functional, torch.DoubleTensor
local INF, NAN = math.huge, 0 / 0

local function T(...) return draw.layout(draw.tensor { ... }) end

local function identity(sizes, options)
   local axes = #sizes - 2
   return F.affineGrid(torch.eye(axes, axes + 1):expand(sizes[1], -1, -1), sizes, options)
end

describe('sampling on a grid', function()
   -- Samples the row 10 20 30 40, whose centres are at -0.75, -0.25, 0.25 and 0.75.
   local function along(coordinates, options)
      local grid = F.stack({ Tensor(coordinates), torch.zeros(#coordinates) }, { dim = 2 })
      return F.flatten(
         F.gridSample(torch.range(10, 40, 10):view(1, 1, 1, 4), grid:view(1, 1, -1, 2), options)
      )
   end

   it('takes what lies outside from the padding #kernel', function()
      local at = { 0, 1, -1.75, 3.25, INF }
      assert.close({ 25, 20, 0, 0, 0 }, along(at))
      assert.close({ 25, 40, 10, 40, 40 }, along(at, { paddingMode = 'border' }))
      assert.close({ 25, 40, 20, 10, NAN }, along(at, { paddingMode = 'reflection' }))
      assert.close({ 10, 40 }, along({ -1, 1 }, { alignCorners = true }))
      assert.close({ 10, 30, 30 }, along({ -0.5, 0, 0.5 }, { mode = 'nearest' }))
   end)

   it('gives NaN for a coordinate that is, and reads no NaN that has no weight', function()
      for _, mode in ipairs { 'bilinear', 'nearest', 'bicubic' } do
         assert.close({ NAN }, along({ NAN }, { mode = mode }))
         local grid = Tensor({ 9, 9 }):view(1, 1, 1, 2)
         assert.close(
            0,
            F.gridSample(torch.full({ 1, 1, 2, 2 }, NAN), grid, { mode = mode }):item()
         )
      end
   end)

   it('is interpolation, for the grid of the identity #kernel', function()
      local modes = { bilinear = { 9, 11 }, bicubic = { 9, 11 }, trilinear = { 4, 5, 7 } }
      for mode, sizes in pairs(modes) do
         for _, alignCorners in ipairs { false, true } do
            local x = T(2, 3, 3, 4, #sizes == 3 and 2 or nil)
            local grid = identity({ 2, 3, unpack(sizes) }, { alignCorners = alignCorners })
            local how = {
               mode = mode:gsub('tri', 'bi'),
               paddingMode = 'border',
               alignCorners = alignCorners,
            }
            assert.close(
               F.interpolate(x, { size = sizes, mode = mode, alignCorners = alignCorners }),
               F.gridSample(x, grid, how)
            )
         end
      end
   end)

   it('has the same gradients from its kernel as when they are recorded #kernel', function()
      for _, paddingMode in ipairs { 'zeros', 'border', 'reflection' } do
         for _, case in ipairs {
            { 'bilinear', 2 },
            { 'bicubic', 2 },
            { 'nearest', 3 },
            { 'bilinear', 3 },
         } do
            local x = (case[2] == 2 and T(2, 3, 3, 4) or T(2, 3, 2, 3, 4)):requireGrad()
            local grid = (case[2] == 2 and T(2, 9, 8, 2) or T(2, 2, 3, 4, 3)):mul(2.5):requireGrad()
            local y = F.gridSample(x, grid, { mode = case[1], paddingMode = paddingMode })
            local loss = (y ^ 2):sum()
            local recorded = torch.autograd.grad(loss, { x, grid }, { createGraph = true })
            assert.close(recorded, torch.autograd.grad(loss, { x, grid }))
         end
      end
   end)

   it('has two derivatives, also by an affine map', function()
      local function f(x, map)
         return F.gridSample(x, F.affineGrid(map, { 1, 1, 2, 2 }), { mode = 'bicubic' })
      end
      gradcheck(f, { T(1, 1, 2, 3), T(1, 2, 3) }, { second = true })
   end)

   it('names what it refuses', function()
      assert.raises(function() F.gridSample(T(2, 1, 3, 3), T(1, 3, 3, 2)) end, '2xHxWx2')
      assert.raises(function() F.affineGrid(T(1, 2, 2), { 1, 1, 3, 3 }) end, 'affineGrid', '1x2x3')
      local x, grid = T(1, 1, 2, 2, 2), T(1, 1, 1, 1, 3)
      assert.raises(function() F.gridSample(x, grid, { mode = 'bicubic' }) end, 'only images')
   end)
end)

describe('patches', function()
   local how = { stride = { 2, 1 }, padding = { 1, 2 }, dilation = { 1, 2 } }

   it('make a convolution a product of matrices', function()
      local x, weight = T(2, 3, 5, 6), T(4, 3, 2, 3)
      local product = F.matmul(weight:reshape(4, 18), F.unfold(x, { 2, 3 }, how))
      assert.close(F.flatten(F.conv2d(x, weight, how), { startDim = 3 }), product)
   end)

   it('fold back as the gradient of their unfolding', function()
      local x = T(3, 5, 6):requireGrad()
      local columns = F.unfold(x, 2, how)
      local seed = torch.randnLike(columns)
      columns:backward(seed)
      assert.close(x.grad, F.fold(seed, { 5, 6 }, 2, how))
      assert.close({ { { 1, 2, 1 } } }, F.fold(torch.ones(2, 2), { 1, 3 }, { 1, 2 }))
   end)

   it('follow the sizes of a graph', function()
      local function f(x) return F.fold(F.unfold(x, 2, how), { x:size(2), 4 }, 2, how) end
      local graph = nn.Graph(f, { dynamic = { { 2 } } })
      for height = 3, 4 do
         local x = draw.tensor { 2, height, 4 }
         assert.close(f(x), graph(x))
      end
      assert.are.equal(1, graph:stats().captures)
   end)

   it('name what they refuse', function()
      assert.raises(function() F.unfold(T(1, 2, 2), 3) end, 'too small')
      assert.raises(function() F.fold(T(5, 4), 3, 2) end, 'no patches of 2x2')
      assert.raises(function() F.fold(T(4, 5), 3, 2) end, '4 places')
   end)
end)
