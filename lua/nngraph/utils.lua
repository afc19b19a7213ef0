---Small functions that packages which extend Torch7's nngraph require by this name.
local utils = {}

utils.istensor = require('torch').isTensor

---Whether x is a table that is an object of a class.
---@param x any
---@return boolean
function utils.istorchclass(x) return type(x) == 'table' and torch.type(x) ~= 'table' end

---Whether x is a table that is no such object.
---@param x any
---@return boolean
function utils.istable(x) return torch.type(x) == 'table' end

return utils
