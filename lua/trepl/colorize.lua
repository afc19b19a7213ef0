---A function for each name in `sys.COLORS`, which gives text that colour if the output shows any.
local printer = require 'th.print'

local colorize = {}
for name in pairs(require 'trepl.colors') do
   colorize[name] = function(text) return printer.colorize(text, name) end
end

return colorize
