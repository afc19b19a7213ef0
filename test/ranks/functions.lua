-- Every function of torch and of nn.functional, on global tensors in random layouts and on local
-- ones. GLOBAL_PROGRAMS sets how many cases each op has.
local anyLayout = require 'test.ranks.anyLayout'
local calls = require 'test.support.calls'
local draw = require 'test.support.draw'
local elsewhere = require 'test.support.elsewhere'
local tree = require 'torch.internal.tree'

-- A partial sum has all of the value on one rank, so that no bit of it changes. An optimizer takes
-- none.
local function onMesh(mesh, hasSums)
   local whole, global = {}, {}
   for dim = 1, mesh.ndim do
      whole[dim] = torch.sbp.broadcast
   end
   local function spread(x)
      if x:nElement() == 0 then return x end
      local list = anyLayout.list(mesh, x.shape:totable())
      for dim, layout in ipairs(hasSums and {} or list) do
         list[dim] = layout == torch.sbp.partialSum and whole[dim] or layout
      end
      return x:toGlobal({ mesh = mesh, sbp = whole }):toGlobal { sbp = list }
   end
   local function gather(x) return x:detach():fullTensor() end
   function global.place(value) return tree.map(value, spread) end
   function global.fetch(value) return tree.map(value, gather) end
   return global
end

local function checkEach(list, check, ranks)
   for i, each in ipairs(list) do
      draw.seed(i)
      local ok, problem =
         pcall(check, onMesh(anyLayout.mesh(ranks), not each.name:find('optim')), each)
      if not ok then error(('%s: %s'):format(each.name, problem), 0) end
   end
end

local function checkFunction(global, case) elsewhere.checkFunction(global, case.f) end

local function checkRow(global, row)
   elsewhere.checkRow(global, row, tonumber(os.getenv('GLOBAL_PROGRAMS')) or 5)
end

return {
   {
      "of Torch7 give global tensors' values",
      function(_, ranks) checkEach(calls.functions(), checkFunction, ranks) end,
   },
   {
      'with gradients give those too',
      function(_, ranks) checkEach(elsewhere.rows, checkRow, ranks) end,
   },
}
