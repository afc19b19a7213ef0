---The table that `require 'vision'` returns, for the files that fill it.
---@class vision
---@field [string] any
local vision = {
   ---@class vision.models
   models = {},
   ---@class vision.datasets
   ---@field [string] any
   datasets = {},
   ---@class vision.transforms
   ---@field [string] any
   transforms = {
      ---@class vision.transforms.functional
      functional = {},
   },
}

return vision
