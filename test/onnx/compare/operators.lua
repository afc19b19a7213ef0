-- Loads random models of each operator, and compares their results with ONNX Runtime's.
package.path = './?.lua;' .. package.path
require 'nn'
local difference = require 'test.onnx.difference'
local dir = require 'pl.dir'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local options = require 'pl.lapp' [[
Compares the operators of loaded models with ONNX Runtime's.
  --python (default python3)  a Python that has onnx and onnxruntime
  --seed (default 1)          of the cases
  --cases (default 60)        how many to draw for each operator
  --keep (default "")         a folder in which to leave the cases
  <operators> (default "")    only those whose names contain this text
]]

local folder = options.keep ~= '' and options.keep or shell.folder {}
local command = { options.python, '-B', 'test/onnx/compare/operators.py', folder }
table.move({ options.seed .. '', options.cases .. '', options.operators }, 1, 3, 5, command)
if not utils.execute(utils.quote_arg(command)) then os.exit(1) end

local function check(path)
   local model, arrays = torch.onnx.load(path), torch.numpy.load((path:gsub('onnx$', 'npz')))
   local inputs = {}
   for i, port in ipairs(model.inputs) do
      inputs[i] = arrays[port.name]
   end
   for i, y in ipairs { model:forward(unpack(inputs)) } do
      local problem = difference(y, arrays['y' .. i - 1])
      if problem then error(('result %d %s'):format(i, problem), 0) end
   end
end

local files, failures, seen = dir.getfiles(folder, '*.onnx'), 0, {}
table.sort(files)
for _, path in ipairs(files) do
   local ok, problem = pcall(check, path)
   local op = path:match('(%w+)%-%d+%.onnx$')
   seen[op] = (seen[op] or 0) + (ok and 0 or 1)
   if not ok and seen[op] <= 2 then print(paths.basename(path) .. ': ' .. problem) end
   failures = failures + (ok and 0 or 1)
end
if options.keep == '' then paths.rmall(folder, 'yes') end
local count = require('pl.tablex').size(seen)
print(('%d cases of %d operators, of which %d differ'):format(#files, count, failures))
os.exit(failures == 0 and #files > 0 and 0 or 1)
