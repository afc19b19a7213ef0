---Recurrent layers. The op takes what the input adds to the gates, and ONNX's operators take the
---input and its weight.
local Size = require 'nn.onnx.export.Size'

---The place in PyTorch's order of each of ONNX's gates.
local LSTM_GATES, GRU_GATES = { 0, 3, 1, 2 }, { 1, 0, 2 }

---The input, the weight and the bias of the layer that made the drive, or else of an identity.
local function driveOf(c, drive, width)
   local source = c.instruction.inputs[1].source
   if source.op == 'linear' then
      local function input(i)
         return source.inputs[i] and c.valueOf[source.inputs[i]]:cast(drive.type)
      end
      return input(1), input(2), input(3)
   end
   local places = c.builder:range(width)
   return drive, places:unsqueeze(1):eq(places):cast(drive.type)
end

local function recurrence(c, drive, h, weight, bias, cell)
   local b, order, units = c.builder, cell and LSTM_GATES or GRU_GATES, Size.of(h, 1)
   local width = units * #order
   local rows = (b:longs(order):unsqueeze(1) * units + b:range(units)):reshape { -1 }
   local function arranged(x)
      return (x or b:full({ width }, 0, drive.type)):take(0, rows):unsqueeze(0)
   end
   local x, inputWeight, inputBias = driveOf(c, drive, width)
   local biases = arranged(inputBias):op('Concat', { arranged(bias) }, { axis = 1 })
   local inputs = { arranged(inputWeight), arranged(weight), biases, false, h:unsqueeze(0) }
   local how = { hidden_size = units, direction = c.a.reverse and 'reverse' or 'forward' }
   if not cell then
      how.linear_before_reset = 1
      return x:op('GRU', inputs, how):squeeze(1)
   end
   table.insert(inputs, cell:unsqueeze(0))
   local states, _, lastCell = x:op('LSTM', inputs, how)
   -- Of the cells at every step, only the last is ever taken.
   return states:squeeze(1), lastCell:expand { Size.of(drive, 0), 1, 1 }
end

return { of = { recurrence = recurrence } }
