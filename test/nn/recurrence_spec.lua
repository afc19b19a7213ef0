-- The op for a whole sequence, against the cells written out.
local gradcheck = require 'test.support.gradcheck'
local kernels = require 'test.support.kernels'

local F, ops, random = nn.functional, torch.ops, kernels.random

local function overTime(drive, reverse, step)
   local length, outputs = drive:size(1), {}
   for i = 1, length do
      local t = reverse and length + 1 - i or i
      outputs[t] = step(drive:narrow(1, t, 1))
   end
   return torch.cat(outputs, 1)
end

local function plainLstm(reverse)
   return function(drive, h, c, weight, bias)
      local all = overTime(drive, reverse, function(x)
         local gates = F.add(x, F.linear(h, weight, { bias = bias })):chunk(4, 3)
         local new = F.mul(torch.sigmoid(gates[1]), torch.tanh(gates[3]))
         c = F.add(F.mul(torch.sigmoid(gates[2]), c), new)
         h = F.mul(torch.sigmoid(gates[4]), torch.tanh(c))
         return h
      end)
      return F.add(all, c)
   end
end

local function lstm(reverse)
   return function(drive, h, c, weight, bias)
      return F.add(ops.lstm(drive, h, c, weight, bias, false, reverse))
   end
end

local function plainGru(reverse)
   return function(drive, h, weight, bias)
      return overTime(drive, reverse, function(x)
         local own = F.linear(h, weight, { bias = bias })
         local given, recurrent = x:chunk(3, 3), own:chunk(3, own:dim())
         local reset = torch.sigmoid(F.add(given[1], recurrent[1]))
         local update = torch.sigmoid(F.add(given[2], recurrent[2]))
         local new = torch.tanh(F.add(given[3], F.mul(reset, recurrent[3])))
         h = F.add(new, F.mul(update, F.sub(h, new)))
         return h
      end)
   end
end

local function gru(reverse)
   return function(drive, h, weight, bias) return ops.gru(drive, h, weight, bias, reverse) end
end

local function operands(gates, length, batch, units)
   local list = { random { length, batch, gates * units }, random { batch, units } }
   if gates == 4 then list[3] = random { batch, units } end
   table.insert(list, random { gates * units, units } / math.sqrt(units))
   table.insert(list, random { gates * units })
   return list
end

describe('a recurrent layer #kernel', function()
   for name, cell in pairs { lstm = { 4, lstm, plainLstm }, gru = { 3, gru, plainGru } } do
      it(name .. ' agrees with its cells, in both directions', function()
         for turn, sizes in ipairs { { 1, 1, 1 }, { 2, 3, 5 }, { 7, 1, 33 }, { 9, 20, 70 } } do
            local reverse = turn % 2 == 0
            local label = name .. ' of ' .. table.concat(sizes, 'x')
            kernels.compare(
               label,
               cell[2](reverse),
               cell[3](reverse),
               operands(cell[1], unpack(sizes))
            )
         end
      end)

      it(
         name .. ' has second derivatives',
         function() gradcheck(cell[2](true), operands(cell[1], 3, 2, 2), { second = true }) end
      )

      it(name .. ' is one instruction of a graph', function()
         local graph, given = nn.Graph(cell[2](false)), operands(cell[1], 30, 2, 3)
         assert.close(cell[3](false)(unpack(given)), graph(unpack(given)))
         assert.is_true(select(2, graph:ir():gsub('\n', '')) < 20)
      end)
   end
end)
