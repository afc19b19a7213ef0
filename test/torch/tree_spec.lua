describe('tensors in nested tables', function()
   local function double(input) return input[1] * 2 end

   it('are found in a list that has a metatable, which is kept', function()
      local List = {}
      local function check(list)
         assert.are.equal(List, getmetatable(list))
         return double(list)
      end
      local x = torch.ones(2):requireGrad()
      torch.autograd.checkpoint(check, setmetatable({ x }, List)):sum():backward()
      assert.close({ 2, 2 }, x.grad)
      local graph = nn.Graph(function(list) return double(list) end)
      for value = 1, 2 do
         assert.close({ 2 * value }, graph(setmetatable({ torch.Tensor { value } }, List)))
      end
      assert.are.equal(1, graph:stats().captures)
   end)

   it('are refused in a table that holds itself, wherever it is given', function()
      local loop = { torch.ones(2):requireGrad() }
      loop[2] = loop
      local plain = { torch.ones(2) }
      plain[2] = plain
      assert.raises(
         function() torch.autograd.checkpoint(double, loop) end,
         'cannot hold themselves'
      )
      assert.raises(function() nn.Graph(double)(plain) end, 'cannot hold themselves')
      assert.raises(function() nn.Identity():forward(plain) end, 'cannot hold themselves')
   end)
end)
