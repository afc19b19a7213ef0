---The options of reading an image, which `image.load` and `ImageFolder` share.
local C = require('torch.internal.TH').C
local options = require 'torch.internal.options'

---@class image.ReadOptions
---@field applyExifOrientation? boolean turn a photograph upright; true by default. False gives the
---pixels as they are stored
---@field lenient? boolean read a JPEG that lacks pixels, which come out grey or blurred

local decoding = {}

decoding.OPTIONS = {
   applyExifOrientation = { options.flag, true },
   lenient = { options.flag, false },
}

---@param how image.ReadOptions
---@return integer flags a THDecoding
function decoding.flags(how)
   return (how.applyExifOrientation == false and C.TH_AS_STORED or 0)
      + (how.lenient and C.TH_LENIENT or 0)
end

---Checks the options that a program gave.
---@param name string
---@param given? image.ReadOptions
---@return integer flags a THDecoding
function decoding.resolve(name, given)
   return decoding.flags(options.resolve(name, decoding.OPTIONS, given))
end

return decoding
