-- Random meshes and layouts. All ranks draw alike.
local draw = require 'test.support.draw'

local B, P, S = torch.sbp.broadcast, torch.sbp.partialSum, torch.sbp.split

local anyLayout = {}

function anyLayout.mesh(ranks)
   local shape = {}
   for _ = 1, draw.integer(1, 3) - 1 do
      local size = draw.integer(1, ranks)
      size = ranks % size == 0 and size or 1
      shape[#shape + 1], ranks = size, ranks / size
   end
   table.insert(shape, draw.integer(1, #shape + 1), ranks)
   return torch.distributed.initDeviceMesh(shape)
end

-- Splits that share a dimension have to agree on its blocks.
function anyLayout.list(mesh, sizes)
   local list, splits = {}, {}
   for dim, size in ipairs(sizes) do
      local how = size % 2 == 0 and draw.oneOf { { blockSize = 2 }, { chunks = 2 }, {}, {} } or {}
      splits[dim] = S(dim, how)
   end
   for dim = 1, mesh.ndim do
      list[dim] = #splits > 0 and draw.integer(1, 4) > 1 and draw.oneOf(splits)
         or draw.oneOf { B, P }
   end
   return list
end

-- A partial sum has a term on each rank.
function anyLayout.spread(x, mesh, list)
   local terms = {}
   for dim, layout in ipairs(list) do
      local size, place = mesh:size(dim), mesh:getLocalRank(dim)
      terms[dim] = layout == P and P or B
      if layout == P then x = x / size + (place - (size - 1) / 2) end
   end
   return x:toGlobal({ mesh = mesh, sbp = terms }):toGlobal { sbp = list }
end

return anyLayout
