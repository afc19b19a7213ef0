---The `dok` package: named arguments, as Torch7's programs check them. The prompt's `?` stands for
---the rest of it.
local xlua = require 'xlua'

---@class dok
local dok = {}
_G.dok = dok

dok.unpack = xlua.unpack
dok.usage = xlua.usage

---Raises an error that names where it comes from.
---@param message string
---@param domain? string such as the name of a function
function dok.error(message, domain)
   error(domain and ('<%s> %s'):format(domain, message) or message, 2)
end

return dok
