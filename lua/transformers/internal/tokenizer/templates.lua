---The post-processors of tokenizer.json, each as the templates in which it sets one text or a pair.
local Part = require 'transformers.internal.tokenizer.Part'
local option = require 'torch.internal.options'

---One of the texts, or a special token.
---@class transformers.Slot
---@field text? 1|2
---@field id? integer
---@field type integer

---@alias transformers.Templates transformers.Slot[][] for one text, and for a pair

local function text(which, type) return { text = which, type = type } end
local function token(id, type) return { id = id, type = type } end

local function plain() return { { text(1, 1) }, { text(1, 1), text(2, 2) } } end

local function bert(cls, sep)
   return {
      { token(cls, 1), text(1, 1), token(sep, 1) },
      { token(cls, 1), text(1, 1), token(sep, 1), text(2, 2), token(sep, 2) },
   }
end

local function roberta(cls, sep)
   return {
      { token(cls, 1), text(1, 1), token(sep, 1) },
      { token(cls, 1), text(1, 1), token(sep, 1), token(sep, 1), text(2, 1), token(sep, 1) },
   }
end

---@type table<string, fun(part: transformers.Part): transformers.Templates?>
local processors = {}

---This one changes only offsets.
function processors.ByteLevel() end

local function idIn(part, key)
   local id = part:need(key, Part.LIST)[2]
   return option.read(part.name, 'the id of ' .. key, Part.INDEX, id) + 1
end

function processors.BertProcessing(part) return bert(idIn(part, 'cls'), idIn(part, 'sep')) end
function processors.RobertaProcessing(part) return roberta(idIn(part, 'cls'), idIn(part, 'sep')) end

local function readTemplate(part, key, texts)
   local slots = {}
   part:need(key, Part.LIST)
   for _, item in ipairs(part:parts(key)) do
      local piece = item:part(item:has('Sequence') and 'Sequence' or 'SpecialToken')
      local type = piece:need('type_id', Part.INDEX) + 1
      if item:has('Sequence') then
         table.insert(slots, text(piece:need('id', option.oneOf(texts)), type))
      else
         local special = part:part('special_tokens'):part(piece:need('id', option.text))
         for _, id in ipairs(special:need('ids', option.listOf(Part.INDEX))) do
            table.insert(slots, token(id + 1, type))
         end
      end
   end
   return slots
end

function processors.TemplateProcessing(part)
   return { readTemplate(part, 'single', { A = 1 }), readTemplate(part, 'pair', { A = 1, B = 2 }) }
end

---For a tokenizer that has no tokenizer.json.
---@param sources transformers.Sources
---@param ids table<string, integer>
local function fromSettings(sources, ids)
   local config = sources.config
   local function need(role) return ids[role] or config:refuse('%s_token is missing', role) end
   local wrap = ({ BertProcessing = bert, RobertaProcessing = roberta })[sources.wrapping]
   if wrap then return wrap(need('cls'), need('sep')) end
   local function fill(slots, which)
      local flag = option.flag
      if config:get('add_bos_token', flag) then table.insert(slots, token(need('bos'), which)) end
      table.insert(slots, text(which, which))
      if config:get('add_eos_token', flag) then table.insert(slots, token(need('eos'), which)) end
      return slots
   end
   return { fill({}, 1), fill(fill({}, 1), 2) }
end

---@param sources transformers.Sources
---@param ids table<string, integer> of the special token for each role
---@return transformers.Templates
return function(sources, ids)
   if sources.wrapping then return fromSettings(sources, ids) end
   local found
   for _, part in ipairs(sources.description:components('post_processor')) do
      local templates = part:choose(processors)(part)
      if templates and found then part:refuse('a second one that adds tokens is not supported') end
      found = templates or found
   end
   return found or plain()
end
