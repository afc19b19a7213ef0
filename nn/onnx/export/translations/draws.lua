---Random ops. They have the same distributions in ONNX, and the runtime's own generator.
local Size = require 'nn.onnx.export.Size'

local of = {}

local function draw(c, op, sizes) return (c.builder:full(sizes or c.shape, 0, 'double'):op(op)) end

---From 0 to below 1.
local function uniform(c, sizes) return draw(c, 'RandomUniformLike', sizes) end

local function logOfUniform(c, sizes) return (1 - uniform(c, sizes)):op('Log') end

---For each distribution, a draw given its numbers a and b.
local DRAWS = {
   uniform = function(c, a, b) return uniform(c) * (b - a) + a end,
   normal = function(c, a, b) return draw(c, 'RandomNormalLike') * b + a end,
   logNormal = function(c, a, b) return (draw(c, 'RandomNormalLike') * b + a):op('Exp') end,
   exponential = function(c, a) return logOfUniform(c) / -a end,
   cauchy = function(c, a, b) return ((uniform(c) - 0.5) * math.pi):op('Tan') * b + a end,
   geometric = function(c, a) return (logOfUniform(c) / math.log(a)):op('Floor') + 1 end,
   random = function(c, a, b) return (uniform(c) * (b - a + 1)):op('Floor') + a end,
}

for name, make in pairs(DRAWS) do
   of[name] = function(c) return (make(c, c.a.a or 0, c.a.b or 0)) end
end

function of.bernoulli(c, chances)
   local u = uniform(c)
   return u:lt(chances and chances:op('Reshape', { u:op('Shape') }) or c.a.a or 0)
end

local function placesOfLargest(keys, count)
   return select(2, keys:op('TopK', { keys.builder:longs { count } }, { axis = -1 })) + 1
end

function of.randperm(c)
   local u = uniform(c)
   return placesOfLargest(u:reshape { -1 }, Size.count(u)):op('Reshape', { u:op('Shape') })
end

---Each weight runs against a waiting time, and the draws are the winners.
function of.multinomialDistinct(c, weights)
   return placesOfLargest(weights / -logOfUniform(c, Size.allOf(weights)), c.shape[c.rank])
end

function of.multinomial(c, weights)
   local sizes = Size.allOf(weights)
   table.insert(sizes, #sizes, c.shape[c.rank])
   return placesOfLargest(weights:unsqueeze(-2) / -logOfUniform(c, sizes), 1):squeeze(-1)
end

---A key stands for one mask, which a gradient uses again.
function of.randomKey(c) return c.builder:source('int64') end

function of.dropout(c, x, key)
   local chance = c.a.probability or 0
   key.isKept = key.isKept or uniform(c, Size.allOf(x)):ge(chance)
   return key.isKept:choose(x * (chance < 1 and 1 / (1 - chance) or 0), 0)
end

return { of = of }
