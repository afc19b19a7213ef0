-- Collects exported models with their inputs and results, and compares those with ONNX Runtime's.
local difference = require 'test.onnx.difference'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local Runtime = {}
Runtime.__index = Runtime

function Runtime.new(python, folder)
   return setmetatable({ python = python, folder = folder or shell.folder {}, cases = {} }, Runtime)
end

-- Where the next model is to be written.
function Runtime:path() return ('%s/%d.onnx'):format(self.folder, #self.cases + 1) end

-- A case has a `name`, `inputs`, `wanted` and a `tolerance`.
function Runtime:add(case)
   local arrays = {}
   for i, x in ipairs(case.inputs) do
      arrays['x' .. i] = x
   end
   case.stem = self:path():gsub('%.onnx$', '')
   torch.numpy.save(case.stem .. '.npz', arrays)
   table.insert(self.cases, case)
end

local function firstDifference(case, resultOf)
   for i, wanted in ipairs(case.wanted) do
      local problem = difference(resultOf(i), wanted, case.tolerance)
      if problem then return ('result %d %s'):format(i, problem) end
   end
end

local function inRuntime(case)
   local problem = utils.readfile(case.stem .. '.problem')
   if problem then return problem end
   local results = torch.numpy.load(case.stem .. '.results.npz')
   return firstDifference(case, function(i) return results['y' .. i] end)
end

-- The model may have types that Moonflow lacks, such as those of shifts.
local function loadedAgain(case)
   local ok, model = pcall(torch.onnx.load, case.stem .. '.onnx')
   if not ok then return not model:find('uint64') and model or nil end
   local results = { pcall(model, unpack(case.inputs)) }
   if not results[1] then return results[2] end
   return firstDifference(case, function(i) return results[i + 1] end)
end

-- Prints the first failure of each name, and returns how many there are.
function Runtime:compare()
   local command = { self.python, 'test/onnx/compare/runtime.py', self.folder }
   assert(utils.execute(utils.quote_arg(command)), 'cannot run ONNX Runtime')
   local failures, shown = 0, {}
   for _, case in ipairs(self.cases) do
      local where, problem = 'in ONNX Runtime', inRuntime(case)
      if not problem then
         where, problem = 'loaded again', loadedAgain(case)
      end
      if problem and not shown[case.name] then
         print(('%s, %s (%s): %s'):format(case.name, where, paths.basename(case.stem), problem))
         if case.source then utils.writefile(case.stem .. '.lua', case.source) end
      end
      failures, shown[case.name] = failures + (problem and 1 or 0), shown[case.name] or problem
   end
   return failures
end

return Runtime
