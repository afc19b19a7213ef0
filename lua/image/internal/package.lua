---The table that `require 'image'` returns, for the files that fill it.
---@class image
---@field [string] any
local image = {}

return image
