---The table that `require 'hdf5'` returns, for the files that fill it.
---@class hdf5
---@field [string] any
local hdf5 = {}

return hdf5
