---Torch7's one-letter options, such as 'U' or 'L'.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

---Inside a `TH.call`: whether `value` is the letter `yes`. Anything but that or `no` is an error.
---@param value string
---@param yes string
---@param no string
---@param name string
---@return boolean
return function(value, yes, no, name)
   if value ~= yes and value ~= no then
      TH.raise('%s: expected "%s" or "%s", got %s', name, yes, no, arguments.describe(value))
   end
   return value == yes
end
