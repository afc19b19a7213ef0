-- Passes on IR text, as th-opt runs them.
local TH = require 'torch.internal.TH'
local assert = require 'luassert'
local ffi = require 'ffi'

local ir = {}

function ir.optimize(text, passes, dot)
   local graph = ffi.gc(TH.call(TH.C.TH_optimizeText, text, passes), TH.C.TH_freeGraph)
   return ffi.string(TH.C.TH_graphText(graph, dot or false))
end

-- Both texts are printed again before they are compared, so the names of values do not matter.
function ir.turns(passes, before, after)
   assert.are.equal(ir.optimize(after), ir.optimize(before, passes))
end

function ir.leaves(passes, text) ir.turns(passes, text, text) end

return ir
