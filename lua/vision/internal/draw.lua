---The random choices of transforms. All come from the calling thread's generator.
local draw = {}

---The nearest whole number, and the even one in a tie, which is where torchvision puts a crop.
---@param x number
---@return integer
function draw.round(x)
   local nearest = math.floor(x + 0.5)
   return nearest - x == 0.5 and nearest - nearest % 2 or nearest
end

---@param p number
---@return boolean
function draw.happens(p) return torch.uniform() < p end

---@param range number[]
---@return number
function draw.within(range) return range[1] + (range[2] - range[1]) * torch.uniform() end

---@param x number
---@return number either x or -x
function draw.signed(x) return draw.happens(0.5) and -x or x end

---Where a box starts in an image, counting from 1.
---@return integer top
---@return integer left
function draw.corner(height, width, boxHeight, boxWidth)
   return torch.random(height - boxHeight + 1), torch.random(width - boxWidth + 1)
end

local ATTEMPTS = 10

---The sides of a box that has a share of an area, if ten tries find one within the limits.
---@param area number
---@param scale number[] the range of the share
---@param ratio number[] the range of the first side over the second, drawn on a log scale
---@param firstLimit integer
---@param secondLimit integer
---@return integer? first
---@return integer? second
function draw.sides(area, scale, ratio, firstLimit, secondLimit)
   for _ = 1, ATTEMPTS do
      local part = area * draw.within(scale)
      local aspect = ratio[1] * (ratio[2] / ratio[1]) ^ torch.uniform()
      local first = draw.round(math.sqrt(part * aspect))
      local second = draw.round(math.sqrt(part / aspect))
      if first >= 1 and second >= 1 and first <= firstLimit and second <= secondLimit then
         return first, second
      end
   end
end

---The logarithm of a draw from a gamma distribution, by Marsaglia and Tsang's method. The draw
---itself would underflow for small shapes.
local function logGamma(shape)
   if shape < 1 then return logGamma(shape + 1) + math.log(1 - torch.uniform()) / shape end
   local d = shape - 1 / 3
   while true do
      local z = torch.normal()
      local v = (1 + z / math.sqrt(9 * d)) ^ 3
      if v > 0 and math.log(torch.uniform()) < z * z / 2 + d * (1 - v + math.log(v)) then
         return math.log(d * v)
      end
   end
end

---From the beta distribution whose two shapes are `alpha`.
---@param alpha number
---@return number
function draw.beta(alpha) return 1 / (1 + math.exp(logGamma(alpha) - logGamma(alpha))) end

return draw
