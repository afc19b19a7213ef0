---The table that `require 'optim'` returns, for the files that fill it.
---@class optim
---@field [string] any
local optim = {}

return optim
