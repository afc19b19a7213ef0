---From the tokens of texts to what a model reads: truncation, special tokens, and padding.
local TH = require 'torch.internal.TH'
local option = require 'torch.internal.options'
local torch = require 'torch'

local raise = TH.raise

local rows = {}

---The end at which a row is truncated or padded.
rows.SIDE = option.either('left', 'right')

---The tokens of one text, or of a row of a batch.
---@class transformers.Sequence
---@field ids integer[]
---@field words? integer[]
---@field types? integer[]

---@class transformers.Layout
---@field name string what to blame
---@field addSpecialTokens boolean
---@field truncation string|false
---@field truncationSide string
---@field maxLength? integer

---How much of each of two texts stays, if the longer gives way first.
local function shareOut(first, second, room)
   local shorter = math.min(first, second, math.floor(room / 2))
   if first > second then return room - shorter, shorter end
   return shorter, room - shorter
end

---@param lengths integer[] of one text or two, which are changed to what stays of them
---@param specials integer how many special tokens go with them
---@param layout transformers.Layout
local function truncate(lengths, specials, layout)
   local room = layout.maxLength - specials
   local excess = lengths[1] + (lengths[2] or 0) - room
   if excess <= 0 then return end
   if room < 0 then
      raise(
         '%s: maxLength is %d, but there are %d special tokens',
         layout.name,
         layout.maxLength,
         specials
      )
   elseif layout.truncation == 'longest_first' then
      lengths[1], lengths[2] = shareOut(lengths[1], lengths[2] or 0, room)
      return
   end
   local which = layout.truncation == 'only_first' and 1 or 2
   if (lengths[which] or 0) <= excess then
      local message = '%s: %d tokens must go, but truncation is %q and that text has %d'
      raise(message, layout.name, excess, layout.truncation, lengths[which] or 0)
   end
   lengths[which] = lengths[which] - excess
end

local function countSpecials(template)
   local count = 0
   for _, slot in ipairs(template) do
      if slot.id then count = count + 1 end
   end
   return count
end

---Sets one text or a pair in its template. The row has words and types if the texts have words.
---@param texts transformers.Sequence[]
---@param template transformers.Slot[]
---@param layout transformers.Layout
---@return transformers.Sequence
function rows.assemble(texts, template, layout)
   local lengths = { #texts[1].ids, texts[2] and #texts[2].ids }
   if layout.truncation and layout.maxLength then
      truncate(lengths, layout.addSpecialTokens and countSpecials(template) or 0, layout)
   end
   local ids, words, types, count = {}, texts[1].words and {}, texts[1].words and {}, 0
   for _, slot in ipairs(template) do
      local text = texts[slot.text] or { ids = { slot.id }, words = { 0 } }
      local length = lengths[slot.text] or layout.addSpecialTokens and 1 or 0
      local skipped = layout.truncationSide == 'left' and #text.ids - length or 0
      for i = 1, length do
         ids[count + i] = text.ids[skipped + i]
         if words then
            words[count + i], types[count + i] = text.words[skipped + i], slot.type
         end
      end
      count = count + length
   end
   return { ids = ids, words = words, types = types }
end

---@class transformers.Batch
---@field inputIds torch.Tensor longs, with a row for each text
---@field attentionMask torch.Tensor bytes: 1 for a token, and 0 for padding
---@field tokenTypeIds torch.Tensor longs: 1, or 2 in the second text for a model such as BERT
---@field wordIds torch.Tensor longs: the word that each token is from, or 0 if it is from no text

---@param list transformers.Sequence[] with words and types, and none longer than `length`
---@param length integer
---@param padId integer
---@param side string on which to pad
---@return transformers.Batch
function rows.stack(list, length, padId, side)
   local batch = {
      inputIds = torch.LongTensor(#list, length):fill(padId),
      attentionMask = torch.ByteTensor(#list, length):zero(),
      tokenTypeIds = torch.LongTensor(#list, length):fill(1),
      wordIds = torch.LongTensor(#list, length):zero(),
   }
   local ids, mask = batch.inputIds:data(), batch.attentionMask:data()
   local types, words = batch.tokenTypeIds:data(), batch.wordIds:data()
   for r, row in ipairs(list) do
      local before = (side == 'left' and r * length - #row.ids or (r - 1) * length) - 1
      for i = 1, #row.ids do
         local at = before + i
         ids[at], mask[at], types[at], words[at] = row.ids[i], 1, row.types[i], row.words[i]
      end
   end
   return batch
end

return rows
