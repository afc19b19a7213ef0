---The table that `require 'vision'` returns, for the files that fill it.
---@class vision
---@field [string] any
local vision = {
   ---@class vision.models
   models = {},
}

return vision
