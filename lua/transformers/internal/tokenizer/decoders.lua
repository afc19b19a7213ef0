---The decoders of tokenizer.json, each as stages.
local Encoder = require 'transformers.internal.tokenizer.Encoder'
local Part = require 'transformers.internal.tokenizer.Part'
local option = require 'torch.internal.options'
local patterns = require 'transformers.internal.tokenizer.patterns'
local stages = require 'transformers.internal.tokenizer.stages'
local steps = require 'transformers.internal.tokenizer.steps'
local tablex = require 'pl.tablex'

local eachToken, replace = stages.eachToken, stages.replace

---The spaces that WordPiece leaves in English, and what Hugging Face makes of each.
local TIDYING = {
   { ' .', '.' },
   { ' ?', '?' },
   { ' !', '!' },
   { ' ,', ',' },
   { " ' ", "'" },
   { " n't", "n't" },
   { " 'm", "'m" },
   { " 's", "'s" },
   { " 've", "'ve" },
   { " 're", "'re" },
}

local function tidy(text)
   for i = 1, #TIDYING do
      text = replace(text, TIDYING[i][1], TIDYING[i][2])
   end
   return text
end

---A decoder as it treats tokens, and as it treats the one token that they have been fused into,
---which comes in pieces. Without the second, that must first be gathered.
---@class transformers.Decoder
---@field onTokens? transformers.Stage
---@field onPieces? transformers.Stage
---@field fuses? boolean

---@type table<string, fun(part: transformers.Part): transformers.Decoder>
local decoders = {}

function decoders.Fuse() return { fuses = true } end
function decoders.ByteLevel() return { onTokens = stages.byteLevel, fuses = true } end
function decoders.ByteFallback() return { onTokens = stages.byteFallback } end

function decoders.WordPiece(part)
   local prefix, tidies =
      part:get('prefix', option.text, '##'), part:get('cleanup', option.flag, true)
   local function join(token, isFirst)
      if not isFirst then
         token = token:sub(1, #prefix) == prefix and token:sub(#prefix + 1) or ' ' .. token
      end
      -- Most tokens are letters, with which no rule begins.
      local mayChange = tidies and (token:find(' ', 2, true) or token:find("^ [.?!,'n]"))
      return mayChange and replace(tidy(token), ' do not', " don't") or token
   end
   return { onTokens = eachToken(join) }
end

function decoders.Metaspace(part)
   local replacement, prepends = steps.metaspace(part)
   local function restore(token, isFirst)
      return (replace(token, replacement, isFirst and prepends and '' or ' '))
   end
   return { onTokens = eachToken(restore) }
end

function decoders.Replace(part)
   local encoder, name = Encoder.new(), part.name
   steps.addNormalizer(encoder, part)
   local kind, old = patterns.read(part)
   if kind == 'TOK_REGEX' or old == '' then
      return { onTokens = eachToken(function(token) return encoder:normalize(token, name) end) }
   end
   local new = part:need('content', option.text)
   return {
      onTokens = eachToken(function(token) return (replace(token, old, new)) end),
      onPieces = stages.replacing(old, new),
   }
end

function decoders.Strip(part)
   local character = part:need('content', steps.CHARACTER)
   local start, stop, size =
      part:need('start', Part.INDEX), part:need('stop', Part.INDEX), #character
   local function strip(token)
      local first, last = 1, #token
      while first <= start * size and token:sub(first, first + size - 1) == character do
         first = first + size
      end
      while
         #token - last < stop * size
         and last >= first
         and token:sub(last - size + 1, last) == character
      do
         last = last - size
      end
      return token:sub(first, last)
   end
   return {
      onTokens = eachToken(strip),
      onPieces = stop == 0 and stages.stripping(character, start) or nil,
   }
end

local function spaced(token, isFirst) return isFirst and token or ' ' .. token end

---@param description transformers.Part tokenizer.json
---@param tidies boolean whether to drop the spaces before punctuation at the end
---@return transformers.Stage[] streaming
---@return transformers.Stage[] whole which give the same text faster, if it may wait for the end
return function(description, tidies)
   local all, isFused = { not description:has('decoder') and eachToken(spaced) or nil }, false
   for _, part in ipairs(description:components('decoder')) do
      local decoder = part:choose(decoders)(part)
      if isFused and decoder.onPieces then
         table.insert(all, decoder.onPieces)
      elseif decoder.onTokens then
         if isFused then table.insert(all, stages.gather) end
         table.insert(all, decoder.onTokens)
      end
      isFused = isFused or decoder.fuses == true
   end
   if not tidies then return all, all end
   local tidying = tablex.imap(function(rule) return stages.replacing(unpack(rule)) end, TIDYING)
   local whole = tablex.insertvalues(tablex.copy(all), { stages.gather, eachToken(tidy) })
   return tablex.insertvalues(all, tidying), whole
end
