---The decoders of tokenizer.json, each as steps of an engine.
local Part = require 'transformers.internal.tokenizer.Part'
local option = require 'torch.internal.options'
local patterns = require 'transformers.internal.tokenizer.patterns'
local steps = require 'transformers.internal.tokenizer.steps'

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

---Adds steps. Once the tokens have been fused they count as one, which comes in pieces.
---@class transformers.DecoderChain
---@field engine transformers.Engine
---@field name string what to blame
---@field isFused boolean
local Chain = {}
Chain.__index = Chain

---@param decoding string a THTokenizerDecoding
---@param how? { kind?: string, old?: string, new?: string, start?: integer, stop?: integer }
function Chain:add(decoding, how)
   how = how or {}
   local kind, old, new = how.kind or 'TOK_LITERAL', how.old or '', how.new or ''
   local start, stop = how.start or 0, how.stop or 0
   self.engine:call(self.name, 'addDecoder', decoding, kind, old, #old, new, #new, start, stop)
end

---Adds a step that needs whole tokens.
---@param decoding string
---@param how? table
function Chain:addOnTokens(decoding, how)
   if self.isFused then self:add('TOK_GATHER') end
   self:add(decoding, how)
end

---@type table<string, fun(chain: transformers.DecoderChain, part: transformers.Part)>
local decoders = {}

function decoders.Fuse(chain) chain.isFused = true end

function decoders.ByteLevel(chain)
   chain:addOnTokens('TOK_READ_BYTES')
   chain.isFused = true
end

function decoders.ByteFallback(chain) chain:addOnTokens('TOK_READ_BYTE_TOKENS') end

function decoders.WordPiece(chain, part)
   chain:addOnTokens('TOK_JOIN_WORDS', { old = part:get('prefix', option.text, '##') })
   if not part:get('cleanup', option.flag, true) then return end
   for _, rule in ipairs(TIDYING) do
      chain:add('TOK_REPLACE_IN_EACH', { old = rule[1], new = rule[2] })
   end
   chain:add('TOK_REPLACE_IN_EACH', { old = ' do not', new = " don't" })
end

function decoders.Metaspace(chain, part)
   local replacement, prepends = steps.metaspace(part)
   chain:addOnTokens('TOK_REPLACE_IN_FIRST', { old = replacement, new = prepends and '' or ' ' })
   chain:add('TOK_REPLACE_IN_EACH', { old = replacement, new = ' ' })
end

function decoders.Replace(chain, part)
   local kind, old = patterns.read(part)
   local how = { kind = kind, old = old, new = part:need('content', option.text) }
   if chain.isFused and kind == 'TOK_LITERAL' and old ~= '' then
      chain:add('TOK_REPLACE_IN_TEXT', how)
   else
      chain:addOnTokens('TOK_REPLACE_IN_EACH', how)
   end
end

function decoders.Strip(chain, part)
   local how = { old = part:need('content', steps.CHARACTER) }
   how.start, how.stop = part:need('start', Part.INDEX), part:need('stop', Part.INDEX)
   if chain.isFused and how.stop == 0 then
      chain:add('TOK_STRIP_TEXT', how)
   else
      chain:addOnTokens('TOK_STRIP_EACH', how)
   end
end

---@param engine transformers.Engine
---@param description transformers.Part tokenizer.json
---@param tidies boolean whether to drop the spaces before punctuation at the end
return function(engine, description, tidies)
   local chain = setmetatable({ engine = engine, name = description.name, isFused = false }, Chain)
   if not description:has('decoder') then chain:add('TOK_SPACE_TOKENS') end
   for _, part in ipairs(description:components('decoder')) do
      chain.name = part.name
      part:choose(decoders)(chain, part)
   end
   for _, rule in ipairs(tidies and TIDYING or {}) do
      chain:add('TOK_REPLACE_IN_TEXT', { old = rule[1], new = rule[2] })
   end
end
