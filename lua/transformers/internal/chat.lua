---Chat templates, which turn a conversation into the text that a model was trained on.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local import = require 'transformers.internal.jinja.import'
local interpret = require 'transformers.internal.jinja.interpret'
local json = require 'cjson'
local limits = require 'transformers.internal.jinja.limits'
local parse = require 'transformers.internal.jinja.parse'
local tablex = require 'pl.tablex'
local tree = require 'torch.internal.tree'
local values = require 'transformers.internal.jinja.values'

local raise, describe = TH.raise, arguments.describe

local chat = {}

-- Choosing a template

---@param declared any the `chat_template` of a configuration
---@return table<string, string> sources by name
local function templatesIn(declared)
   if type(declared) == 'string' then return { default = declared } end
   if declared == nil or declared == json.null then return {} end
   local sources = {}
   for key, entry in pairs(type(declared) == 'table' and declared or { declared }) do
      local name, source = key, entry
      if type(entry) == 'table' then
         name, source = entry.name, entry.template
      end
      if type(name) ~= 'string' or type(source) ~= 'string' then
         raise(
            'tokenizer_config.json: chat_template is neither a template nor a list of named ones'
         )
      end
      sources[name] = source
   end
   return sources
end

---The source of a model's template, or nil if it has none.
---@param config? table its tokenizer_config.json
---@param jinjaText? string its chat_template.jinja, which displaces those of the configuration
---@param hasTools? boolean whether to take that for 'tool_use', if the model has one
---@return string?
function chat.templateOf(config, jinjaText, hasTools)
   local sources = templatesIn(jinjaText or config and config.chat_template)
   if not next(sources) then return nil end
   local name = hasTools and sources.tool_use and 'tool_use' or 'default'
   if not sources[name] then
      local names = tree.keys(sources)
      raise('the model has no chat template %s, only %s', describe(name), table.concat(names, ', '))
   end
   return sources[name]
end

-- Rendering

local function checkMessages(messages)
   if type(messages) ~= 'table' then
      raise('expected a list of messages, got %s', describe(messages))
   elseif tablex.size(messages) ~= #messages then
      raise("expected a list of messages, such as {{role = 'user', content = 'Hi'}}")
   end
   for i = 1, #messages do
      local message = messages[i]
      if type(message) ~= 'table' then
         raise('message %d must be a table, not %s', i, describe(message))
      elseif type(message.role) ~= 'string' then
         raise('the role of message %d must be a string, not %s', i, describe(message.role))
      end
   end
end

local function checkVariables(variables)
   if type(variables) ~= 'table' then
      raise("expected a table of the template's variables, got %s", describe(variables))
   end
   for name in pairs(variables) do
      if type(name) ~= 'string' or name == 'messages' then
         raise('%s cannot be the name of a variable of the template', describe(name))
      end
   end
end

---A message as Hugging Face hands it on: without nulls, and with any reasoning under both of the
---names that templates read.
---@param message jinja.Dict
local function normalized(message)
   local result = values.dict()
   for _, key in ipairs(message.keys) do
      if message.map[key] ~= values.NONE then values.put(result, key, message.map[key]) end
   end
   local reasoning = result.map.reasoning_content or result.map.thinking or result.map.reasoning
   if reasoning then
      values.put(result, 'thinking', result.map.thinking or reasoning)
      values.put(result, 'reasoning_content', reasoning)
   end
   return result
end

local function scopeOf(messages, variables)
   local scope = { tools = values.NONE, documents = values.NONE, add_generation_prompt = false }
   for name, data in pairs(variables) do
      scope[name] = import(data, name)
   end
   scope.messages = values.list(values.map(import(messages, 'messages'), normalized))
   return scope
end

---Calls `body` within the limits, and reports a failure at the program's line.
local function limited(body, ...)
   local result, failure = limits.run(body, ...)
   if not failure then return result end
   raise('chat template%s: %s', failure.line and ', line ' .. failure.line or '', failure.message)
end

---Syntax trees by their source.
local parsed = setmetatable({}, { __mode = 'v' })

---The text that a template makes of a conversation.
---@param source string
---@param messages table[] each with a `role`
---@param variables? table<string, any> under Jinja's names, such as `add_generation_prompt`
---@return string
function chat.render(source, messages, variables)
   if type(source) ~= 'string' then raise('expected a chat template, got %s', describe(source)) end
   if variables == nil then variables = {} end
   checkMessages(messages)
   checkVariables(variables)
   local body = parsed[source] or limited(parse, source)
   parsed[source] = body
   return limited(function() return interpret(body, scopeOf(messages, variables)) end)
end

return chat
