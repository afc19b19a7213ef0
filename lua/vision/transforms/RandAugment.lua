---RandAugment (Cubuk and others, 2020), in its two common readings.
local TH = require 'torch.internal.TH'
local draw = require 'vision.internal.draw'
local kinds = require 'vision.internal.kinds'
local options = require 'torch.internal.options'

local F = require('vision.internal.package').transforms.functional

local PARENT, NONE, signed, floor = 'vision.transforms.Transform', { 0, 0 }, draw.signed, math.floor

---An operation at a strength from 0 to 1. `how` says how to sample, for those that move pixels.
---@alias vision.internal.Operation fun(x: torch.Tensor, strength: number, how: table): torch.Tensor

local function widthOf(x) return x:size(x:dim()) end
local function heightOf(x) return x:size(x:dim() - 1) end

local function shear(x, across, down, how)
   local angles = { math.deg(math.atan(across)), math.deg(math.atan(down)) }
   local fromCorner = { interpolation = how.interpolation, fill = how.fill, center = NONE }
   return F.affine(x, 0, NONE, 1, angles, fromCorner)
end

local function move(x, across, down, how) return F.affine(x, 0, { across, down }, 1, 0, how) end

---What both readings have.
---@type vision.internal.Operation[]
local SHARED = {
   function(x) return F.autocontrast(x) end,
   function(x) return F.equalize(x) end,
   function(x, strength, how) return F.rotate(x, signed(30 * strength), how) end,
   function(x, strength, how) return shear(x, signed(0.3 * strength), 0, how) end,
   function(x, strength, how) return shear(x, 0, signed(0.3 * strength), how) end,
}

---@param own vision.internal.Operation[]
---@param factorAt fun(strength: number): number for the four enhancements
---@return vision.internal.Operation[]
local function operations(own, factorAt)
   local all = { unpack(SHARED) }
   for _, adjust in ipairs {
      F.adjustBrightness,
      F.adjustSaturation,
      F.adjustContrast,
      F.adjustSharpness,
   } do
      table.insert(all, function(x, strength) return adjust(x, factorAt(strength)) end)
   end
   return table.move(own, 1, #own, #all + 1, all)
end

local function awayFromOne(strength) return math.max(1 + signed(0.9 * strength), 0.1) end

local function wholeMove(side, strength) return signed(floor(150 / 331 * side * strength)) end

local TORCHVISION = operations({
   function(x) return x end,
   function(x, strength, how) return move(x, wholeMove(widthOf(x), strength), 0, how) end,
   function(x, strength, how) return move(x, 0, wholeMove(heightOf(x), strength), how) end,
   function(x, strength) return F.posterize(x, 8 - draw.round(4 * strength)) end,
   function(x, strength) return F.solarize(x, 255 * (1 - strength)) end,
}, awayFromOne)

---In timm's first list, a greater magnitude weakens some operations. `increasing` mends that.
local function timmOperations(increasing)
   local function steps(count, strength)
      return increasing and count - floor(count * strength) or floor(count * strength)
   end
   return operations({
      function(x) return F.invert(x) end,
      function(x, strength, how) return move(x, signed(0.45 * strength) * widthOf(x), 0, how) end,
      function(x, strength, how) return move(x, 0, signed(0.45 * strength) * heightOf(x), how) end,
      function(x, strength) return F.posterize(x, steps(4, strength)) end,
      function(x, strength) return F.solarize(x, steps(256, strength)) end,
      function(x, strength) return F.solarizeAdd(x, floor(110 * strength)) end,
   }, increasing and awayFromOne or function(strength) return 1.8 * strength + 0.1 end)
end

local TIMM = { [false] = timmOperations(false), [true] = timmOperations(true) }

local function applyAny(list, transform, x, strength)
   local how = { interpolation = transform.interpolation, fill = transform.fill }
   return list[torch.random(#list)](x, strength, how)
end

---@class vision.RandAugmentOptions
---@field numOps? integer how many operations, 2 by default
---@field magnitude? integer their strength, 9 by default
---@field numMagnitudeBins? integer one more than the greatest magnitude, 31 by default
---@field interpolation? 'nearest'|'bilinear'|'bicubic' 'nearest' by default
---@field fill? integer|integer[] the colour of what was outside the image, 0 by default

---Applies operations drawn from torchvision's 14 to an image of bytes.
---@class vision.transforms.RandAugment: vision.transforms.Transform
local RandAugment = torch.class('vision.transforms.RandAugment', PARENT)

---@param given? vision.RandAugmentOptions
function RandAugment:__init(given)
   self:_configure({
      numOps = { options.count, 2 },
      magnitude = { options.count, 9 },
      numMagnitudeBins = { kinds.wholeBetween(2, 2 ^ 16), 31 },
      interpolation = { kinds.sampling, 'nearest' },
      fill = { kinds.level, 0 },
   }, given)
   self:_take('magnitude', kinds.wholeBetween(0, self.numMagnitudeBins - 1), self.magnitude)
end

function RandAugment:forward(x)
   kinds.bytes(x, 'RandAugment')
   for _ = 1, self.numOps do
      x = applyAny(TORCHVISION, self, x, self.magnitude / (self.numMagnitudeBins - 1))
   end
   return x
end

---Applies operations drawn from timm's 15 to an image of bytes. Each may be skipped, and has a
---magnitude of its own.
---@class vision.transforms.TimmRandAugment: vision.transforms.Transform
local TimmRandAugment = torch.class('vision.transforms.TimmRandAugment', PARENT)

local GREATEST_MAGNITUDE = 10
local RECIPE_KEYS =
   { n = 'numOps', m = 'magnitude', mstd = 'magnitudeStd', p = 'p', inc = 'increasing' }
local RECIPE = {
   numOps = { options.count, 2 },
   magnitude = { kinds.between(0, GREATEST_MAGNITUDE), GREATEST_MAGNITUDE },
   magnitudeStd = { kinds.between(0, 100), 0 },
   p = { kinds.chance, 0.5 },
   increasing = { kinds.oneOf(0, 1), 0 },
}

local function parse(recipe)
   local parts = type(recipe) == 'string' and (recipe .. '-'):match('^rand%-(.*)$')
   if not parts then
      TH.raise("TimmRandAugment: expected a recipe such as 'rand-m9-mstd0.5-inc1'")
   end
   local settings = {}
   for part in parts:gmatch('([^-]*)%-') do
      local key, number = part:match('^(%a+)([%d.]+)$')
      if not (RECIPE_KEYS[key] and tonumber(number)) then
         TH.raise('TimmRandAugment: %q is not n, m, mstd, p or inc with a number', part)
      end
      settings[RECIPE_KEYS[key]] = tonumber(number)
   end
   return settings
end

---@param recipe string such as 'rand-m9-mstd0.5-inc1'. `n` is the number of operations (2), `p` the
---chance of each (0.5), `m` the mean magnitude of 10 (10), and `mstd` its deviation (0). With
---`inc1`, every operation grows stronger with the magnitude.
---@param given? { interpolation?: string, fill?: integer|integer[] } 'bicubic' and 128 by default
function TimmRandAugment:__init(recipe, given)
   self:_configure(RECIPE, parse(recipe))
   self:_configure(
      { interpolation = { kinds.sampling, 'bicubic' }, fill = { kinds.level, 128 } },
      given
   )
   self.increasing = self.increasing == 1
end

function TimmRandAugment:forward(x)
   kinds.bytes(x, 'TimmRandAugment')
   for _ = 1, self.numOps do
      if draw.happens(self.p) then
         local strength = (self.magnitude + self.magnitudeStd * torch.normal()) / GREATEST_MAGNITUDE
         x = applyAny(TIMM[self.increasing], self, x, math.min(math.max(strength, 0), 1))
      end
   end
   return x
end
