-- The paths that save passes over memory, against the plain ones that they stand for.
local batchnorm = require 'nn.layers.internal.batchnorm'
local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local kernels = require 'test.support.kernels'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'

local F = nn.functional
local compare, random = kernels.compare, kernels.random

describe('the fused kernels #kernel', function()
   local threads
   before_each(function() threads = torch.getnumthreads() end)
   after_each(function() torch.setnumthreads(threads) end)

   describe('of batch norm with a residual and a ReLU', function()
      local function fused(x, weight, bias, residual)
         return (batchnorm.measured(x, weight, bias, 1e-5, true, residual))
      end

      local function finish(y, residual) return F.relu(residual and F.add(y, residual) or y) end

      local SIZES = { { 3, 5, 7, 9 }, { 37, 19 }, { 9, 4, 3 }, { 2, 3, 67 }, { 4, 70, 13, 11 } }

      it('agree with the three ops in training', function()
         for i, sizes in ipairs(SIZES) do
            local channels = { sizes[2] }
            local inputs =
               { random(sizes), random(channels), random(channels), i > 1 and random(sizes) or nil }
            compare(
               table.concat(sizes, 'x'),
               fused,
               function(x, weight, bias, residual)
                  return finish(batchnorm.measured(x, weight, bias, 1e-5), residual)
               end,
               inputs
            )
         end
      end)

      it('agree with them in evaluation', function()
         for _, sizes in ipairs(SIZES) do
            local mean, variance = random { sizes[2] }, random({ sizes[2] }):add(2)
            compare(
               table.concat(sizes, 'x'),
               function(x, weight, residual)
                  return ops.batchNormRelu(
                     x,
                     weight,
                     false,
                     residual,
                     mean:typeAs(x),
                     variance:typeAs(x),
                     0,
                     false
                  )
               end,
               function(x, weight, residual)
                  return finish(ops.batchNorm(x, weight, false, mean, variance, 0), residual)
               end,
               { random(sizes), random { sizes[2] }, random(sizes) }
            )
         end
      end)

      it('have second derivatives', function()
         local inputs = {
            draw.tensor { 3, 2, 2 },
            draw.tensor { 2 },
            draw.tensor { 2 },
            draw.tensor { 3, 2, 2 },
         }
         gradcheck(fused, inputs, { second = true, tolerance = 1e-5 })
      end)
   end)

   describe('of convolution', function()
      it('for planes with a kernel each agree with a dense, mostly zero weight', function()
         for _ = 1, 25 do
            local planes, kernel = draw.integer(2, 9), draw.sizes(2, 5)
            local how = {
               stride = draw.sizes(2, 3),
               dilation = draw.sizes(2, 2),
               padding = { draw.integer(0, 3), draw.integer(0, 3) },
            }
            local x =
               random { draw.integer(1, 3), planes, draw.integer(9, 40), draw.integer(9, 40) }
            local grouped = setmetatable({ groups = planes }, { __index = how })
            compare(
               table.concat(x:size():totable(), 'x'),
               function(input, weight, bias)
                  return spatial.convolution(2, input, weight, bias, grouped)
               end,
               function(input, weight, bias)
                  local dense = F.mul(weight, torch.eye(planes):view(planes, planes, 1, 1))
                  return spatial.convolution(2, input, dense, bias, how)
               end,
               { x, random { planes, 1, unpack(kernel) }, random { planes } }
            )
         end
      end)

      it('add to gradients that are there as a separate addition would', function()
         for _, case in ipairs {
            { planes = { 19, 35 }, side = 3, stride = 1, groups = 1 }, -- Winograd's
            { planes = { 21, 150 }, side = 1, stride = 2, groups = 1 }, -- one that skips inputs
            { planes = { 5, 7 }, side = 3, stride = 2, groups = 1 },
            { planes = { 6, 6 }, side = 3, stride = 2, groups = 6 },
         } do
            for _, count in ipairs { 1, 2, 5 } do
               torch.setnumthreads(count)
               local how = { stride = case.stride, padding = 1, groups = case.groups }
               local x = random({ 3, case.planes[1], 17, 14 }):float():requireGrad()
               local weight =
                  random { case.planes[2], case.planes[1] / case.groups, case.side, case.side }
               weight = weight:float():requireGrad()
               local function backward()
                  spatial.convolution(2, x, weight, nil, how):tanh():sum():backward()
               end
               backward()
               local once = { x.grad * 2, weight.grad * 2 }
               backward()
               assert.close(once, { x.grad, weight.grad })
            end
         end
      end)

      it(
         'err by little more with Winograd than in a direct sum, and not at all in double',
         function()
            local x, weight =
               torch.rand(2, 64, 20, 20):mul(8):floor(), torch.rand(48, 64, 3, 3):mul(8):floor()
            local exact = spatial.convolution(2, x, weight, nil, {})
            assert.is_true(exact:equal(torch.round(exact)))
            local wrong = (
               spatial.convolution(2, x:float(), weight:float(), nil, {}):double() - exact
            ):abs():max()
            assert.is_true(wrong > 0 and wrong < 5e-6 * exact:max())
         end
      )

      it('sum directly when MOONFLOW_WINOGRAD is 0', function()
         local script = [[
            local F = require('nn').functional
            local x = torch.rand(2, 64, 20, 20):mul(8):floor()
            local weight = torch.rand(48, 64, 3, 3):mul(8):floor()
            local exact = F.conv2d(x:float(), weight:float()):double():equal(F.conv2d(x, weight))
            os.exit(exact and 0 or 1)]]
         local command = require('pl.utils').quote_arg { 'build/bin/th', '-e', script }
         local succeeds = require('test.support.shell').succeeds
         assert.is_true(succeeds('MOONFLOW_WINOGRAD=0 ' .. command))
         assert.is_false(succeeds(command))
      end)
   end)

   it(
      'of a linear layer agree with integer products, thin or wide, with the bias folded in',
      function()
         for _ = 1, 20 do
            local rows, depth, columns =
               draw.integer(2, 300), draw.integer(1, 700), draw.integer(2, 600)
            local function whole(...) return torch.LongTensor(...):random(-8, 8) end
            local x, weight, bias = whole(rows, depth), whole(columns, depth), whole(columns)
            local expected = F.linear(x, weight, { bias = bias })
            for _, type in ipairs { 'torch.FloatTensor', 'torch.DoubleTensor' } do
               torch.setnumthreads(draw.oneOf { 1, 2, 5 })
               local given = draw.boolean() and x:type(type) or draw.layout(x:type(type))
               local result = F.linear(given, weight:type(type), { bias = bias:type(type) })
               assert.is_true(
                  result:long():equal(expected),
                  ('%dx%dx%d'):format(rows, depth, columns)
               )
            end
         end
      end
   )
end)
