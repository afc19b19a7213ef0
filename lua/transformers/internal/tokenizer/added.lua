---Added and special tokens. Hugging Face has kept them in four files over the years.
local Part = require 'transformers.internal.tokenizer.Part'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'

local flag = option.flag

local added = {}

---What a special token can be for, in the order in which new ones get their ids.
added.ROLES = { 'bos', 'eos', 'unk', 'sep', 'pad', 'cls', 'mask' }

---@param part transformers.Part
---@param place? integer
---@return transformers.AddedToken
local function readToken(part, place)
   local special = part:get('special', flag, place == nil)
   return {
      content = part:need('content', option.text),
      special = special,
      normalized = part:get('normalized', flag, not special),
      singleWord = part:get('single_word', flag, false),
      lstrip = part:get('lstrip', flag, false),
      rstrip = part:get('rstrip', flag, false),
      place = place,
   }
end

---A special token is given as a string or as an object.
local function readSpecial(value, name)
   return readToken(Part.new(type(value) == 'string' and { content = value } or value, name))
end

---@param config transformers.Part
---@return table<string, string> roles the token for each
---@return transformers.AddedToken[] specials those, and the ones that have no role
local function readSpecials(config)
   local roles, specials = {}, {}
   for _, role in ipairs(added.ROLES) do
      local key = role .. '_token'
      local token = config:has(key) and readSpecial(config.fields[key], config.name .. ': ' .. key)
      if token and token.content ~= '' then
         roles[role] = token.content
         table.insert(specials, token)
      end
   end
   for _, key in ipairs { 'additional_special_tokens', 'extra_special_tokens' } do
      for _, value in tablex.sort(config:get(key, option.union(Part.LIST, Part.OBJECT), {})) do
         table.insert(specials, readSpecial(value, config.name .. ': ' .. key))
      end
   end
   return roles, specials
end

---The tokens that come with an id. Where two files have the same one, the later counts.
---@param sources transformers.Sources
---@param specials transformers.AddedToken[]
---@return transformers.AddedToken[]
local function readNumbered(sources, specials)
   local byContent, isSpecial, config, legacy = {}, {}, sources.config, sources.addedTokens
   local function put(token) byContent[token.content] = token end
   for _, token in ipairs(specials) do
      isSpecial[token.content] = true
   end
   for content in pairs(legacy.fields) do
      local part = Part.new({ content = content, special = isSpecial[content] }, legacy.name)
      put(readToken(part, legacy:need(content, Part.INDEX)))
   end
   for _, part in ipairs(sources.description:parts('added_tokens')) do
      put(readToken(part, part:need('id', Part.INDEX)))
   end
   for id in pairs(config:get('added_tokens_decoder', Part.OBJECT, {})) do
      local part = config:part('added_tokens_decoder'):part(id)
      put(readToken(part, tonumber(id:match('^%d+$')) or part:refuse('this is not an id')))
   end
   local tokens = tablex.values(byContent)
   table.sort(tokens, function(a, b)
      if a.place ~= b.place then return a.place < b.place end
      return a.content < b.content
   end)
   return tokens
end

---@param sources transformers.Sources
---@return transformers.AddedToken[] tokens in the order in which to add them
---@return table<string, string> roles the special token for each
function added.read(sources)
   local roles, specials = readSpecials(sources.config)
   local tokens, isTaken, hasRole = {}, { [''] = true }, tablex.makeset(tablex.values(roles))
   for _, token in ipairs(tablex.insertvalues(readNumbered(sources, specials), specials)) do
      token.special = token.special or hasRole[token.content] ~= nil
      if not isTaken[token.content] then table.insert(tokens, token) end
      isTaken[token.content] = true
   end
   return tokens, roles
end

return added
