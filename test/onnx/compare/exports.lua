-- Exports the random cases that are drawn for the comparison with PyTorch: each that a graph can
-- save, with its gradients and with sizes that vary, too. ONNX Runtime has to give our results.
package.path = './?.lua;' .. package.path
require 'nn'
local Runtime = require 'test.onnx.compare.Runtime'
local draw = require 'test.support.draw'
local modes = require 'test.pytorch.modes'
local rows = require 'test.pytorch.ops'
local tablex = require 'pl.tablex'

local options = require 'pl.lapp' [[
Compares exported ops, in ONNX Runtime, with Moonflow's.
  --python (default python3)  a Python that has onnx and onnxruntime
  --seed (default 1)          of the cases
  --cases (default 12)        how many to draw for each op
  --keep (default "")         a folder in which to leave the models
  <ops> (default "")          only the ops whose names contain this text
]]

local runtime = Runtime.new(options.python, options.keep ~= '' and options.keep or nil)
local scratch, refused, lacking = os.tmpname(), {}, {}

local function withGradients(f)
   return function(...)
      local inputs, tracked = { ... }, {}
      for i, x in ipairs(inputs) do
         inputs[i] = x:clone()
         if x:type():find('Float') or x:type():find('Double') then
            table.insert(tracked, inputs[i]:requireGrad())
         end
      end
      local y = f(unpack(inputs))
      return unpack(torch.autograd.grad(torch.sin(y):sum(), tracked))
   end
end

-- NumPy has no bfloat16.
local function widened(f)
   return function(...)
      local y = f(...)
      return y:type() == 'torch.BFloat16Tensor' and y:float() or y
   end
end

local function copies(inputs)
   return tablex.imap(function(x) return x:detach():clone() end, inputs)
end

-- Its results, if a graph can save the function and they are not random.
local function savedResults(f, inputs, dynamic)
   local graph = nn.Graph(f, { dynamic = dynamic })
   local results = { graph(unpack(copies(inputs))) }
   graph:save(scratch)
   local again = { graph(unpack(copies(inputs))) }
   for i, y in ipairs(results) do
      assert(
         not require 'test.onnx.difference'(y, again[i], 0) and y:type() ~= 'torch.BFloat16Tensor'
      )
   end
   return results
end

local function try(name, source, f, inputs, tolerance, dynamic)
   local canSave, wanted = pcall(savedResults, f, inputs, dynamic)
   if not canSave or #wanted == 0 then return end
   local ok, problem =
      pcall(torch.onnx.export, f, copies(inputs), runtime:path(), { dynamic = dynamic })
   if ok then
      return runtime:add {
         name = name,
         source = source,
         inputs = inputs,
         wanted = wanted,
         tolerance = tolerance,
      }
   end
   local op = problem:match('(%w+)[^:]*:?%d* has no counterpart in ONNX')
   op = op
      or problem:find('depend on a dynamic size')
         and name:find('ctcLoss')
         and 'ctc of any length'
   if op then
      lacking[op] = true
   elseif not refused[name] then
      refused[name] = true
      print(('%s is not exported: %s'):format(name, problem))
   end
end

local function everyDimension(x) return tablex.range(1, x:dim()) end

draw.seed(options.seed)
for _, row in ipairs(rows) do
   for i = 1, row.name:find(options.ops, 1, true) and not row.trains and options.cases or 0 do
      local mode = modes[i % 6 == 0 and 2 or i % 6 == 3 and 4 or 1]
      local case = mode.case(row, { row.draw() })
      local f, inputs = assert(loadstring(case and case.asFunction or 'return'))()
      inputs = copies(inputs or {})
      local name, isPlain = row.name .. mode.name, mode == modes[1]
      if
         not tablex.find_if(inputs, function(x) return x:type():find('BFloat16') end) and inputs[1]
      then
         try(name, case.asFunction, widened(f), inputs, isPlain and 2e-4 or 6e-2)
      end
      if isPlain and inputs[1] and i % 2 == 0 then
         try(name .. "'s gradient", case.asFunction, withGradients(f), inputs, 1e-3)
      elseif isPlain and inputs[1] then
         local dynamic = i % 4 == 1 and tablex.imap(everyDimension, inputs) or { { 1 } }
         try(name .. ' of any size', case.asFunction, f, inputs, 2e-4, dynamic)
      end
   end
end

local failures = runtime:compare()
os.remove(scratch)
if options.keep == '' then paths.rmall(runtime.folder, 'yes') end
local names, refusals = tablex.keys(lacking), tablex.size(refused)
table.sort(names)
print('ONNX has nothing for ' .. table.concat(names, ', '))
print(
   ('%d models, of which %d differ; %d more were refused'):format(
      #runtime.cases,
      failures,
      refusals
   )
)
os.exit(failures + refusals == 0 and #runtime.cases > 0 and 0 or 1)
