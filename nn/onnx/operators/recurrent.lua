---Recurrent layers. What PyTorch's layers can say is one op, and the rest goes step by step.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local refuse = require 'nn.onnx.load.refuse'

local ops, operator, flag = arrays.ops, define.operator, define.flag

---The activations that a layer may name, with the attributes that its lists give in turn.
local ACTIVATIONS = {
   Relu = {},
   Tanh = {},
   Sigmoid = {},
   Softsign = {},
   Softplus = {},
   LeakyRelu = { alpha = 0.01 },
   ThresholdedRelu = { alpha = 1 },
   Elu = { alpha = 1 },
   HardSigmoid = { alpha = 0.2, beta = 0.5 },
   Affine = { alpha = 1, beta = 0 },
   ScaledTanh = { alpha = 1, beta = 1 },
}

local function activate(activation, x)
   local name, alpha, beta = activation.name, activation.alpha, activation.beta
   if name == 'Affine' then return ops.affine(x, alpha, beta) end
   if name == 'ScaledTanh' then return ops.mulScalar(ops.tanh(ops.mulScalar(x, beta)), alpha) end
   return define.all[name].run(activation, x)
end

---Replaces the attributes that describe activations by a list of those for each direction.
local function readActivations(a, usual)
   local directions = a.direction == 'bidirectional' and 2 or 1
   local names, taken = a.activations or arrays.joined(usual, usual), { alpha = 0, beta = 0 }
   if #names < directions * #usual then refuse('it has too few activations') end
   a.gates, a.isUsual = arrays.list(directions, function() return {} end), not a.clip
   for i = 1, directions * #usual do
      local name = names[i]:gsub('^%l', string.upper)
      local activation = { name = name }
      for key, default in pairs(ACTIVATIONS[name] or refuse('it has no activation %s', name)) do
         taken[key] = taken[key] + 1
         activation[key] = (a['activation_' .. key] or {})[taken[key]] or default
      end
      a.isUsual = a.isUsual and name == usual[(i - 1) % #usual + 1]
      table.insert(a.gates[math.ceil(i / #usual)], activation)
   end
end

---One direction of a layer.
---@class nn.onnx.Direction
---@field a table the attributes
---@field x torch.Tensor (length, batch, features)
---@field W torch.Tensor
---@field R torch.Tensor
---@field Wb? torch.Tensor
---@field Rb? torch.Tensor
---@field P? torch.Tensor
---@field states torch.Tensor[] the first h, and any c
---@field lengths? torch.Tensor
---@field gates table[]
---@field reverse boolean
---@field units integer

---@param d nn.onnx.Direction
local function gate(d, which, x)
   return activate(d.gates[which], d.a.clip and ops.clamp(x, -d.a.clip, d.a.clip) or x)
end

local function piece(d, x, i, axis, count)
   return x and ops.narrow(x, axis or -1, (i - 1) * d.units, (count or 1) * d.units)
end

---Steps through the sequence. Past its length a sample keeps its states, and gives zeros.
local function stepwise(d, cell)
   local drive, states, ys = ops.linear(d.x, d.W, d.Wb), d.states, {}
   local length = arrays.sizeOf(d.x, 0)
   for step = 1, length do
      local t = d.reverse and length - step or step - 1
      local new = { cell(d, ops.select(drive, 0, t), unpack(states)) }
      local isOver = d.lengths and ops.unsqueeze(ops.leScalar(d.lengths, t), 1)
      ys[t + 1] = isOver and ops.maskedFill(new[1], isOver, 0) or new[1]
      for i = 1, isOver and #new or 0 do
         new[i] = ops.where(states[i], new[i], isOver)
      end
      states = new
   end
   for i = 1, d.lengths and #states or 0 do
      states[i] = ops.maskedFill(states[i], ops.unsqueeze(ops.eqScalar(d.lengths, 0), 1), 0)
   end
   return arrays.stack(ys, 0), unpack(states)
end

---The weights with their gates in PyTorch's order, and what the input adds to those.
local function reordered(d, order)
   local function arranged(x)
      if not x then return nil end
      return (
         arrays.concat(arrays.list(#order, function(i) return piece(d, x, order[i], 0) end), 0)
      )
   end
   return ops.linear(d.x, arranged(d.W), arranged(d.Wb)), arranged(d.R), arranged(d.Rb)
end

local function lastOf(d, y) return ops.select(y, 0, d.reverse and 0 or -1) end

local function gateSums(d, drive, h) return ops.add(drive, ops.linear(h, d.R, d.Rb)) end

local function plainCell(d, drive, h) return gate(d, 1, gateSums(d, drive, h)) end

local function gruCell(d, drive, h)
   local function recurrent(x, i, count)
      return ops.linear(x, piece(d, d.R, i, 0, count), piece(d, d.Rb, i, 0, count))
   end
   local gates = gate(d, 1, ops.add(piece(d, drive, 1, -1, 2), recurrent(h, 1, 2)))
   local update, reset = piece(d, gates, 1), piece(d, gates, 2)
   local kept = d.a.linear_before_reset and ops.mul(reset, recurrent(h, 3))
      or recurrent(ops.mul(reset, h), 3)
   local new = gate(d, 2, ops.add(piece(d, drive, 3), kept))
   return ops.addcmul(new, update, ops.sub(h, new), 1)
end

local function lstmCell(d, drive, h, c)
   local sums = gateSums(d, drive, h)
   local function opening(i, cell)
      local sum = piece(d, sums, i)
      return gate(d, 1, d.P and ops.addcmul(sum, cell, piece(d, d.P, i), 1) or sum)
   end
   local input = opening(1, c)
   local forget = d.a.input_forget and ops.affine(input, -1, 1) or opening(3, c)
   c = ops.addcmul(ops.mul(forget, c), input, gate(d, 2, piece(d, sums, 4)), 1)
   return ops.mul(opening(2, c), activate(d.gates[3], c)), c
end

local function gru(d)
   if d.lengths or not (d.a.isUsual and d.a.linear_before_reset) then
      return stepwise(d, gruCell)
   end
   local drive, weight, bias = reordered(d, { 2, 1, 3 })
   local y = ops.gru(drive, d.states[1], weight, bias, d.reverse)
   return y, lastOf(d, y)
end

local function lstm(d)
   if d.lengths or d.P or d.a.input_forget or not d.a.isUsual then return stepwise(d, lstmCell) end
   local drive, weight, bias = reordered(d, { 1, 3, 4, 2 })
   local y, c = torch.ops.lstm(drive, d.states[1], d.states[2], weight, bias, nil, d.reverse)
   return y, lastOf(d, y), c
end

local function layer(run, stateCount)
   return function(a, x, W, R, B, lengths, h, c, P)
      local function timeFirst(v) return v and a.layout and ops.transpose(v, 0, 1) or v end
      local units, results = arrays.sizeOf(R, -1), { {}, {}, {} }
      if arrays.sizeOf(W, 0) ~= #a.gates or (a.hidden_size or units) ~= units then
         TH.raise('its weights do not fit its direction and its hidden_size')
      end
      x = timeFirst(x)
      for i, gates in ipairs(a.gates) do
         local function own(v) return v and ops.select(v, 0, i - 1) end
         local function first(v)
            return own(timeFirst(v)) or arrays.full(x, { arrays.sizeOf(x, 1), units }, 0)
         end
         local d = { a = a, x = x, W = own(W), R = own(R), P = own(P), lengths = lengths }
         d.gates, d.units, d.reverse = gates, units, i == 2 or a.direction == 'reverse'
         d.states = { first(h), stateCount == 2 and first(c) or nil }
         local biases = B and arrays.reshape(own(B), { 2, -1 })
         d.Wb, d.Rb = B and ops.select(biases, 0, 0), B and ops.select(biases, 0, 1)
         results[1][i], results[2][i], results[3][i] = run(d)
      end
      local y = arrays.stack(results[1], 1)
      return a.layout and arrays.permute(y, { 2, 0, 1, 3 }) or y,
         timeFirst(arrays.stack(results[2], 0)),
         stateCount == 2 and timeFirst(arrays.stack(results[3], 0)) or nil
   end
end

local function declare(name, usual, stateCount, about, run)
   about[1] = 'x w r b? sequence_lens? initial_h?' .. (stateCount == 2 and ' initial_c? p?' or '')
   about.since, about.outputs, about.hidden_size = 7, 1 + stateCount, define.positive()
   about.direction = define.choice('forward', 'reverse', 'bidirectional')
   about.activations, about.clip, about.layout = define.texts(), define.float(), flag(0)
   about.activation_alpha, about.activation_beta = define.floats(), define.floats()
   about.check = function(a) readActivations(a, usual) end
   operator(name, about, layer(run, stateCount))
end

declare('RNN', { 'Tanh' }, 1, {}, function(d) return stepwise(d, plainCell) end)
declare('GRU', { 'Sigmoid', 'Tanh' }, 1, { linear_before_reset = flag(0) }, gru)
declare('LSTM', { 'Sigmoid', 'Tanh', 'Tanh' }, 2, { input_forget = flag(0) }, lstm)
