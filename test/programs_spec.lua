-- Idioms of well-known Torch7 programs, which lean on more than its documentation promises.
local layers = require 'test.support.layers'

local T = layers.T

describe('a program that overwrites the global next', function()
   it('still clones a network', function()
      local net = nn.Sequential():add(nn.Linear(2, 2))
      local original = next
      rawset(_G, 'next', 1)
      local ok, copy = pcall(net.clone, net)
      rawset(_G, 'next', original)
      assert(ok, copy)
      assert.close(net:get(1).weight, copy:get(1).weight)
   end)
end)
