local function body(x) return (tostring(x):gsub('%[torch.*', '')) end

describe('tostring', function()
   it('chooses one notation for all elements', function()
      assert.are.equal('  7 -40\n', body(torch.Tensor { { 7, -40 } }))
      assert.are.equal('  0.2500 -12.0000\n', body(torch.Tensor { { 0.25, -12 } }))
      assert.are.equal('0.01 *\n 2.0000\n 0.3000\n', body(torch.Tensor { 0.02, 0.003 }))
      assert.are.equal('0.01 *\n  2.0000  0.3000\n', body(torch.Tensor { { 0.02, 0.003 } }))
      assert.are.equal(' 5.0000e-01  1.0000e+06\n', body(torch.Tensor { { 0.5, 1e6 } }))
      assert.are.equal(' 2.0000e+09\n', body(torch.LongTensor { 2e9 }))
      assert.are.equal(' 4.9407e-324\n', body(torch.Tensor { 2 ^ -1074 }))
   end)

   it(
      'writes a view in the notation of its whole storage',
      function() assert.are.equal(' 1.0000\n', body(torch.Tensor({ 1, 0.5 }):sub(1, 1))) end
   )

   it('lines NaN and infinity up with the other elements', function()
      assert.are.equal(' 0.5000     nan\n', body(torch.Tensor { { 0.5, 0 / 0 } }))
      assert.are.equal('   1  inf -inf\n', body(torch.Tensor { { 1, 1 / 0, -1 / 0 } }))
      assert.are.equal(' nan\n', body(torch.FloatStorage { 0 / 0 }))
   end)

   it('ends with the type and the sizes', function()
      assert.are.equal(' 1\n[torch.IntTensor of size 1x1]\n', tostring(torch.IntTensor { { 1 } }))
      assert.are.equal(' 1\n[torch.HalfStorage of size 1]\n', tostring(torch.HalfStorage { 1 }))
      assert.are.equal('[torch.DoubleTensor with no dimension]\n', tostring(torch.Tensor()))
      local scalar = torch.Tensor({ 1, 2 }):requireGrad():sum()
      assert.are.equal(' 3\n[torch.DoubleTensor scalar, tracked for gradients]\n', tostring(scalar))
   end)

   it('labels the matrices of a larger tensor, the first index changing fastest', function()
      local x = torch.Tensor({ 1, 2, 3, 4 }):view(2, 2, 1, 1)
      local slices = { '(1,1,.,.) = \n  1\n', '(2,1,.,.) = \n  3\n', '(1,2,.,.) = \n  2\n' }
      assert.are.equal(table.concat(slices, '\n') .. '\n(2,2,.,.) = \n  4\n', body(x))
   end)

   it('wraps a wide matrix at 80 columns', function()
      local first = 'Columns 1 to 26\n' .. (' 0 '):rep(25) .. ' 0\n'
      assert.are.equal(first .. '\nColumns 27 to 27\n 0\n', body(torch.Tensor(1, 27):zero()))
   end)

   it('honours a replaced __tostring__', function()
      local original = torch.CharTensor.__tostring__
      finally(function() torch.CharTensor.__tostring__ = original end)
      torch.CharTensor.__tostring__ = function(x) return x:nElement() .. ' chars' end
      assert.are.equal('3 chars', tostring(torch.CharTensor(3)))
   end)
end)
