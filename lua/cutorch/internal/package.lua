---The table of the `cutorch` package, for its files to fill.
---@class cutorch
---@field [string] any
local cutorch = {}

return cutorch
