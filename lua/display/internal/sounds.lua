---Sounds as files that a browser plays.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local options = require 'torch.internal.options'
local paths = require 'paths'
local setOf = require 'torch.internal.setOf'
local utils = require 'pl.utils'

local NAME, DEFAULT_RATE, LOUDEST = 'display.audio', 44100, 2 ^ 15 - 1

local PLAYABLE = setOf 'aac mp3 ogg wav'

local sounds = {}

local function fromFile(path)
   local extension = (paths.extname(Stream.checkName(path, NAME)) or ''):lower()
   if not PLAYABLE[extension] then
      TH.raise('%s: %s is no MP3, WAV, Ogg or AAC file', NAME, path)
   end
   local bytes, problem = utils.readfile(path, true)
   if not bytes then TH.raise('%s: %s', NAME, problem) end
   return bytes, extension
end

---Samples from -1 to 1 keep their loudness. Larger ones, such as integers, are scaled to fit.
local function toShorts(x)
   local samples = torch.DoubleTensor(x:size()):copy(x:detach())
   samples:maskedFill(torch.abs(samples):lt(math.huge):eq(0), 0)
   return samples:mul(LOUDEST / math.max(1, torch.abs(samples):max())):round():short()
end

local function toWav(x, rate)
   if x:nElement() == 0 or x:dim() < 1 or x:dim() > 2 or x:dim() == 2 and x:size(2) > 255 then
      TH.raise('%s: expected a tensor of samples x channels', NAME)
   end
   local channels, bytes = x:dim() == 2 and x:size(2) or 1, 2 * x:nElement()
   local file = torch.MemoryFile():binary()
   file:writeString('RIFF')
   file:writeInt(36 + bytes)
   file:writeString('WAVEfmt ')
   file:writeInt(16)
   file:writeShort(torch.ShortStorage { 1, channels }) -- 1 is for plain samples.
   file:writeInt(torch.IntStorage { rate, 2 * channels * rate })
   file:writeShort(torch.ShortStorage { 2 * channels, 16 })
   file:writeString('data')
   file:writeInt(bytes)
   file:writeShort(toShorts(x):storage())
   return file:storage():string():sub(1, 44 + bytes)
end

---@param sound torch.Tensor|string
---@param rate? integer
---@return string bytes
---@return string extension
function sounds.render(sound, rate)
   if type(sound) == 'string' then return fromFile(sound) end
   rate = options.check(NAME, 'the rate', options.period, rate or DEFAULT_RATE)
   return toWav(arguments.tensor(sound, NAME), rate), 'wav'
end

return sounds
