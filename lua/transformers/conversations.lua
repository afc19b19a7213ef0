---A conversation as the tokens that a chat model expects.
local Part = require 'transformers.internal.tokenizer.Part'
local TH = require 'torch.internal.TH'
local added = require 'transformers.internal.tokenizer.added'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'

---@class transformers.Tokenizer
local Tokenizer = require 'transformers.Tokenizer'

---@class transformers.ChatOptions
---@field addGenerationPrompt? boolean whether to end with the start of the assistant's turn
---@field tokenize? boolean whether to give ids, as by default, and not the text
---@field chatTemplate? string a template to use in place of the model's
---@field tools? table[] the JSON schemas of the functions that the model may call
---@field variables? table<string, any> further ones, under the template's names

local readOptions = option.reader('applyChatTemplate', {
   addGenerationPrompt = false,
   tokenize = true,
   chatTemplate = option.text,
   tools = option.table,
   variables = option.table,
})

local CONFIG = 'tokenizer_config.json'

---Lays a conversation out by the model's chat template.
---@param messages { role: string, content: any }[]
---@param options? transformers.ChatOptions
---@return integer[]|string
function Tokenizer:applyChatTemplate(messages, options)
   local chat, how = require 'transformers.internal.chat', readOptions(options)
   local config = self.files[CONFIG] and Part.parse(self.files[CONFIG], CONFIG).fields
   local source = how.chatTemplate
      or self.chatTemplate
      or chat.templateOf(config, self.files['chat_template.jinja'], how.tools ~= nil)
      or TH.raise(
         'applyChatTemplate: %s has no chat template; give the option chatTemplate',
         self.name
      )
   local variables = { add_generation_prompt = how.addGenerationPrompt, tools = how.tools }
   for _, role in ipairs(added.ROLES) do
      variables[role .. '_token'] = self[role .. 'Token']
   end
   local text = chat.render(source, messages, tablex.update(variables, how.variables or {}))
   return how.tokenize and self:encode(text, { addSpecialTokens = false }) or text
end
