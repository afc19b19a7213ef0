---The table that `require 'threads'` returns, for the files that fill it.
---@class threads
---@field [string] any
local threads = {}

return threads
