---Branches, loops, and values other than tensors. A sequence is a list, which is never changed, and
---an optional without a value is nil.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local handles = require 'torch.internal.handles'
local refuse = require 'nn.onnx.load.refuse'

local ops, operator, raise = arrays.ops, define.operator, TH.raise
local GRAPH, ANY_NUMBER = define.required(define.graph()), math.huge

local function expect(holds, what)
   if not holds then refuse('its inputs and outputs do not fit those of its %s', what) end
end

local function truth(flag) return arrays.reshape(torch.ByteTensor { flag and 1 or 0 }, {}) end

local IF = { 'cond:number', outputs = ANY_NUMBER, then_branch = GRAPH, else_branch = GRAPH }

function IF.check(a, node)
   for _, graph in ipairs(node.graphs) do
      expect(#graph.inputs == 0 and #graph.outputs == a.count, 'branches')
   end
end

operator(
   'If',
   IF,
   function(a, condition, _, frame)
      return frame:run(condition ~= 0 and a.then_branch or a.else_branch, {})
   end
)

---What a body has given at each step, along a new axis. With no steps, its declaration must do.
local function stacked(steps, axis, port)
   if #steps > 0 then return arrays.stack(steps, axis) end
   local sizes = arrays.list(
      #(port.sizes or {}),
      function(d) return tonumber(port.sizes[d]) or 0 end
   )
   table.insert(sizes, arrays.axis(axis, #sizes + 1) + 1, 0)
   return arrays.reshape(handles.typeNamed[port.class or 'torch.FloatTensor'].Tensor.new(), sizes)
end

local function newLists(count)
   return arrays.list(count, function() return {} end)
end

local LOOP = { 'trips:number? cond:number? values:any?...', outputs = ANY_NUMBER, body = GRAPH }

function LOOP.check(a, node)
   local carried = #node.inputs - 2
   local scanned = #a.body.outputs - 1 - carried
   expect(#a.body.inputs == carried + 2 and scanned >= 0 and a.count <= carried + scanned, 'body')
end

operator('Loop', LOOP, function(a, inputs, frame)
   local carried, trips, goesOn = inputs.n - 2, inputs[1] or math.huge, inputs[2] ~= 0
   local scans, trip = newLists(#a.body.outputs - 1 - carried), 0
   local values = table.move(inputs, 3, inputs.n, 1, {})
   while trip < trips and goesOn do
      local given = table.move(values, 1, carried, 3, { arrays.longs({ trip }, {}), truth(true) })
      local results = frame:run(a.body, given)
      goesOn = not inputs[2] or arrays.numberOf(results[1]) ~= 0
      values, trip = table.move(results, 2, carried + 1, 1, {}), trip + 1
      for i, steps in ipairs(scans) do
         steps[trip] = results[1 + carried + i]
      end
   end
   for i, steps in ipairs(scans) do
      values[carried + i] = stacked(steps, 0, a.body.results[1 + carried + i])
   end
   return values
end)

local SCAN = { 'values...', since = 9, outputs = ANY_NUMBER, body = GRAPH }
SCAN.num_scan_inputs = define.required(define.positive())
SCAN.scan_input_axes, SCAN.scan_input_directions = define.ints {}, define.ints {}
SCAN.scan_output_axes, SCAN.scan_output_directions = define.ints {}, define.ints {}

function SCAN.check(a, node)
   local carried, body = #node.inputs - a.num_scan_inputs, a.body
   expect(carried >= 0 and #body.inputs == #node.inputs, 'body')
   expect(#body.outputs >= math.max(carried, a.count), 'body')
end

operator('Scan', SCAN, function(a, inputs, frame)
   local carried = inputs.n - a.num_scan_inputs
   local values, scans = arrays.part(inputs, 1, carried), newLists(#a.body.outputs - carried)
   local length = arrays.sizeOf(inputs[carried + 1], a.scan_input_axes[1] or 0)
   local function placeOf(step, direction) return direction == 1 and length + 1 - step or step end
   for step = 1, length do
      for i = 1, a.num_scan_inputs do
         local x, axis = inputs[carried + i], a.scan_input_axes[i] or 0
         if arrays.sizeOf(x, axis) ~= length then raise('its inputs differ in length') end
         values[carried + i] = ops.select(x, axis, placeOf(step, a.scan_input_directions[i]) - 1)
      end
      values = frame:run(a.body, values)
      for i, steps in ipairs(scans) do
         steps[placeOf(step, a.scan_output_directions[i])] = values[carried + i]
      end
   end
   for i, steps in ipairs(scans) do
      values[carried + i] = stacked(steps, a.scan_output_axes[i] or 0, a.body.results[carried + i])
   end
   return values
end)

-- Sequences

---@return integer place from 1
local function placeIn(sequence, position, spare)
   if position < -#sequence or position >= #sequence + spare then
      raise('a sequence of %d has no position %d', #sequence, position)
   end
   return (position < 0 and position + #sequence or position) + 1
end

operator('SequenceEmpty', { '', dtype = define.type() }, function() return {} end)
operator('SequenceConstruct', 'tensors...', function(_, list) return { arrays.part(list, 1) } end)
operator(
   'SequenceLength',
   'list:sequence',
   function(_, list) return arrays.longs({ #list }, {}) end
)

operator(
   'SequenceAt',
   'list:sequence position:number',
   function(_, list, position) return list[placeIn(list, position, 0)] end
)

operator('SequenceInsert', 'list:sequence x position:number?', function(_, list, x, position)
   local longer = arrays.part(list, 1)
   table.insert(longer, placeIn(list, position or #list, 1), x)
   return longer
end)

operator('SequenceErase', 'list:sequence position:number?', function(_, list, position)
   local shorter = arrays.part(list, 1)
   table.remove(shorter, placeIn(list, position or -1, 0))
   return shorter
end)

local JOIN = { 'list:sequence', axis = define.required(define.int()), new_axis = define.flag(0) }
operator(
   'ConcatFromSequence',
   JOIN,
   function(a, list) return (a.new_axis and arrays.stack or arrays.concat)(list, a.axis) end
)

local MAP = { 'list:sequence others:any?...', outputs = ANY_NUMBER, body = GRAPH }

function MAP.check(a, node)
   expect(#a.body.inputs == #node.inputs and #a.body.outputs == a.count, 'body')
end

operator('SequenceMap', MAP, function(a, inputs, frame)
   local mapped = newLists(a.count)
   for step = 1, #inputs[1] do
      local results = frame:run(
         a.body,
         arrays.list(inputs.n, function(i)
            if type(inputs[i]) ~= 'table' then return inputs[i] end
            return #inputs[i] == #inputs[1] and inputs[i][step]
               or raise('its lists differ in length')
         end)
      )
      for i, list in ipairs(mapped) do
         list[step] = results[i]
      end
   end
   return mapped
end)

-- Optionals

operator('OptionalHasElement', 'x:any?', function(_, x) return truth(x ~= nil) end)
operator('OptionalGetElement', 'x:any', function(_, x) return x or raise('its input is empty') end)
