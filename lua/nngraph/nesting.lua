---`nn.utils`' functions of tensors in nested tables, under the names that Torch7's nngraph had.
local utils = require('nn').utils

return {
   cloneNested = function(source) return (utils.recursiveCopy(nil, source)) end,
   copyNested = utils.recursiveCopy,
   fillNested = utils.recursiveFill,
   resizeNestedAs = utils.recursiveResizeAs,
   addNestedTo = utils.recursiveAdd,
}
