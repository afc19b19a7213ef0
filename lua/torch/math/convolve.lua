---Convolution and cross-correlation of images and volumes.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'
local isLetter = require 'torch.internal.isLetter'

local C, scope = TH.C, TH.scope

---x and the kernel are both single images, or equally many planes, or else planes and a bank of
---kernels (results, planes, ...). The mode is 'V' for the valid part or 'F' for the full result.
---@function torch.conv2 Convolution in two dimensions.
---@function torch.xcorr2 Cross-correlation in two dimensions: the kernel is not flipped.
---@function torch.conv3 Convolution in three dimensions.
---@function torch.xcorr3 Cross-correlation in three dimensions: the kernel is not flipped.
for rank = 2, 3 do
   for kind, flip in pairs { conv = true, xcorr = false } do
      local name = kind .. rank
      define(name) {
         {
            'tensor x, tensor kernel, string mode = "V"',
            function(x, kernel, mode)
               return C.TH_correlate(scope, x, kernel, rank, flip, isLetter(mode, 'F', 'V', name))
            end,
         },
      }
   end
end
