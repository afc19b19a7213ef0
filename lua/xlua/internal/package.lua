---The table that `require 'xlua'` returns, for the files that fill it.
---@class xlua
local xlua = {}

return xlua
