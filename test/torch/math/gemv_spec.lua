describe('a large matrix times a vector #kernel', function()
   local function reference(matrix, vector)
      return torch.cmul(matrix, vector:view(1, -1):expandAs(matrix)):sum(2):view(-1)
   end

   for _, type in ipairs { 'float', 'double' } do
      -- Small whole numbers, so that every order of adding gives the same.
      local function draw(...)
         local x = torch.Tensor(...):random(-3, 3)
         return x[type](x)
      end

      it(
         'is exact in ' .. type .. ' for either layout, from either side, with ragged sizes',
         function()
            for _, sizes in ipairs { { 515, 523 }, { 67, 4099 }, { 2049, 128 } } do
               local stored = draw(sizes[1], sizes[2] + 3):narrow(2, 2, sizes[2])
               for _, matrix in ipairs { stored, stored:t() } do
                  local vector, base = draw(matrix:size(2)), draw(matrix:size(1))
                  local expected = reference(matrix, vector)
                  assert.close(expected, matrix * vector, 0)
                  assert.close(expected, (vector:view(1, -1) * matrix:t())[1], 0)
                  assert.close(
                     base * 2 - expected * 3,
                     base:clone():addmv(2, -3, matrix, vector),
                     0
                  )
                  assert.close(expected, torch.mv(base:fill(0 / 0), matrix, vector), 0)
               end
            end
         end
      )

      it('is exact in ' .. type .. ' for a few vectors at once, and for very long rows', function()
         for _, sizes in ipairs { { 515, 523, 2 }, { 515, 523, 7 }, { 65, 33003, 3 } } do
            local stored = draw(sizes[1], sizes[2])
            for _, matrix in ipairs { stored, stored:t() } do
               local vectors = draw(sizes[3], matrix:size(2))
               local fromLeft, fromRight = vectors * matrix:t(), matrix * vectors:t()
               for i = 1, sizes[3] do
                  local expected = reference(matrix, vectors[i])
                  assert.is_true(expected:equal(fromLeft[i]))
                  assert.is_true(expected:equal(fromRight:select(2, i)))
               end
            end
         end
      end)
   end
end)
