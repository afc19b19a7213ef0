---The table that `require 'torch'` returns, for the files that fill it.
---@class torch
---@field [string] any
local torch = {}

return torch
