---The table that `require 'transformers'` returns, for the files that fill it.
---@class transformers
---@field [string] any
local transformers = {}

return transformers
