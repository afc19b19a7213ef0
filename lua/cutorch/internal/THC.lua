---The functions and constants of THC/THC.h, once it is known that there is a device.
---@type table<string, any>
return assert(require('torch.internal.cuda').library())
