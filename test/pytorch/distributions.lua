-- More rows for ops.lua: torch.distributions. PyTorch keeps probabilities from 0 and 1 by a
-- rounding error, so those here stay inside, and the specs have the edges.
local I = require 'test.pytorch.inputs'
local draw = require 'test.support.draw'

local tensor, shrunk, join = I.tensor, I.shrunk, I.join

local function chances(key, type, shape)
   if key == 'probs' then return tensor(type, shape, 0.05, 0.95) end
   return tensor(type, shape, -6, 6)
end

local function classes(key)
   return {
      name = 'Categorical',
      key = key,
      draw = function(type, shape, count) return chances(key, type, join(shape, count)) end,
      value = function(_, shape, count) return I.indices('Long', shape, count) end,
      properties = 'probs logits',
   }
end

local function coins(key)
   return {
      name = 'Bernoulli',
      key = key,
      draw = function(type, shape) return chances(key, type, shape) end,
      value = function(type, shape)
         return I.tensorOf(type, shape, function() return draw.integer(0, 1) end)
      end,
      properties = 'probs logits mean variance stddev',
   }
end

local NORMAL = {
   name = 'Normal',
   draw = function(type, shape)
      local scale = I.chance(0.2) and draw.oneOf { 0.5, 2 } or tensor(type, shrunk(shape), 0.5, 3)
      return tensor(type, shape), scale
   end,
   value = tensor,
   properties = 'mean mode variance stddev',
}

local LANGUAGES = {
   lua = { keyed = '%s { %s = $%d }', assign = 'local y = ', colon = ':', name = tostring },
   python = {
      keyed = '%s(%s=$%d)',
      assign = 'y = ',
      colon = '.',
      name = function(name) return (name:gsub('%u', '_%0'):lower()) end,
   },
}

-- The text that makes a distribution of the arguments from number `first` on, and the next number.
local function made(language, kind, first)
   local class = 'torch.distributions.' .. kind.name
   if kind.key then return language.keyed:format(class, kind.key, first), first + 1 end
   return ('%s($%d, $%d)'):format(class, first, first + 1), first + 2
end

return function(op)
   local function row(kind, title, arguments, expression)
      local fields = {
         mayBeFloat = 'under autocast the results stay float',
         notOnGpu = 'its checks of the arguments need values',
      }
      for key, language in pairs(LANGUAGES) do
         fields[key] = language.assign .. expression(language, made(language, kind, 1))
      end
      local name = ('distributions.%s%s %s'):format(
         kind.name,
         kind.key and ' of ' .. kind.key or '',
         title
      )
      op(name, function()
         local type, shape, count = I.floating(), I.sizes(0, 3), draw.integer(2, 5)
         -- PyTorch's divergence of two Bernoullis does not broadcast.
         local isPlain = kind.name == 'Bernoulli' and title:find('klDivergence')
         local function some() return isPlain and shape or shrunk(shape) end
         local own = { kind.draw(type, some(), count) }
         return unpack(join(own, arguments and { arguments(type, some(), count) } or {}))
      end, fields)
   end

   local function method(kind, name, value)
      row(
         kind,
         name,
         value,
         function(language, d, next)
            return ('%s%s%s(%s)'):format(
               d,
               language.colon,
               language.name(name),
               value and '$' .. next or ''
            )
         end
      )
   end

   local function divergence(kind, other)
      row(
         kind,
         'klDivergence from ' .. (other.key or 'another'),
         other.draw,
         function(language, p, next)
            local call = 'torch.distributions.' .. language.name('klDivergence')
            return ('%s(%s, %s)'):format(call, p, (made(language, other, next)))
         end
      )
   end

   for _, family in ipairs {
      { NORMAL },
      { coins 'probs', coins 'logits' },
      { classes 'probs', classes 'logits' },
   } do
      for _, kind in ipairs(family) do
         for property in kind.properties:gmatch('%S+') do
            row(kind, property, nil, function(_, d) return d .. '.' .. property end)
         end
         method(kind, 'logProb', kind.value)
         method(kind, 'entropy')
         method(kind, 'perplexity')
         for _, other in ipairs(family) do
            divergence(kind, other)
         end
      end
   end
   method(NORMAL, 'cdf', tensor)
   method(NORMAL, 'icdf', function(type, shape) return tensor(type, shape, 0.01, 0.99) end)
end
