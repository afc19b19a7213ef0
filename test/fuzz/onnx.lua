-- Models of one operator each. One that loads is run, on ones of the sizes that it declares.
local arrays = require 'nn.onnx.operators.arrays'
local literals = require 'nn.onnx.load.literals'
local models = require 'test.onnx.models'
local tablex = require 'pl.tablex'

local function onesFor(port)
   local sizes = tablex.imap(
      function(size) return math.min(tonumber(size) or 2, 16) end,
      port.sizes or {}
   )
   local x = torch.getconstructortable(port.class or 'torch.FloatTensor')(1):fill(1)
   return torch.ops.expand(torch.ops.view(x, {}), sizes)
end

-- A large number may ask for any amount of work.
local function isModest(value)
   if type(value) == 'number' then return math.abs(value) < 300 or math.abs(value) > 2 ^ 40 end
   if type(value) ~= 'table' then return true end
   if value.bytes then value = arrays.numbersOf(literals.tensor(value)) end
   return not tablex.find_if(value, function(item) return not isModest(item) end)
end

---@type test.fuzz.Format
return {
   seeds = function(folder)
      local seeds, branch = {}, models.graph('-> b', { 'b = Neg x' })
      for name, bytes in tablex.sort(models.fixtures()) do
         if name:find('%.onnx$') then table.insert(seeds, bytes) end
      end
      local entries = { { key = 'location', value = 'data' }, { key = 'offset', value = '4' } }
      local outside = { dims = { 2 }, data_type = 1, data_location = 1, external_data = entries }
      local choice = models.node('y = If c', { then_branch = branch, else_branch = branch })
      assert(require('pl.utils').writefile(folder .. '/data', ('x'):rep(12)))
      table.insert(seeds, models.bytes(models.graph('c:bool:1 -> y', { choice }, { x = outside })))
      return seeds
   end,
   read = function(_, folder)
      local model = torch.onnx.load(folder .. '/input')
      if not isModest(model.program) then return 'loaded' end
      local ok, problem = pcall(
         function() return model(unpack(tablex.imap(onesFor, model.inputs))) end
      )
      if not ok and (problem:find('attempt to') or problem:find('bad argument')) then
         error(problem, 0)
      end
      return ok and 'ran' or 'failed'
   end,
}
