---The table of the `cudnn` package, for its files to fill.
---@class cudnn
---@field [string] any
local cudnn = {}

return cudnn
