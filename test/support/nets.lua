-- Short ways to build networks in specs.
local nets = {}

function nets.with(container, ...)
   for _, module in ipairs { ... } do
      container:add(module)
   end
   return container
end

function nets.chain(...) return nets.with(nn.Sequential(), ...) end

function nets.fork(...) return nets.with(nn.ConcatTable(), ...) end

function nets.beside(...) return nets.with(nn.ParallelTable(), ...) end

function nets.sharesStorage(x, y) return x:storage() == y:storage() end

return nets
