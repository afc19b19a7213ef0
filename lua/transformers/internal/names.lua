---The modules of a model by their names, and the keys that Hugging Face's files have for those.
local parts = require 'nn.protocol.parts'

local names = {}

---@class transformers.Named
---@field name string such as 'model.layers.0.mlp.up_proj'
---@field module nn.Module

local function collect(module, prefix, list)
   parts.each(module, function(part, _, name)
      list[#list + 1] = { name = prefix .. name, module = part }
      collect(part, prefix .. name .. '.', list)
   end)
   return list
end

jit.off(collect, true) -- Compiled code would hold on to the closure, and so to the model.

---All that is inside a module, each before its own parts.
---@param module nn.Module
---@return transformers.Named[]
function names.modulesOf(module) return collect(module, '', {}) end

---Puts other modules in the places of some.
---@param model nn.Module
---@param replacements table<nn.Module, nn.Module>
function names.replace(model, replacements)
   model:replace(function(module) return replacements[module] or module end)
end

jit.off(names.replace, true)

---A name without the prefix of the model's body, or nil if it does not have that.
---@param model transformers.Model
---@param name string
---@return string?
function names.inBody(model, name)
   local prefix = model.prefix .. '.'
   return name:sub(1, #prefix) == prefix and name:sub(#prefix + 1) or nil
end

---A name as it is saved. Without a head, the body is the whole model.
---@param model transformers.Model
---@param name string
---@return string
function names.saved(model, name)
   if model.head ~= 'none' then return name end
   return names.inBody(model, name) or name
end

---Whether a module is a layer of a classifier, which is trained whole.
---@param model transformers.Model
---@param name string
---@return boolean
function names.isOfHead(model, name)
   return model.labels ~= nil and model[name] ~= nil and not model[name].modules
end

---What an adapter trains, by the names that it is saved under.
---@param model transformers.Model
---@return table<string, nn.Module>
function names.adapterModules(model)
   local found = {}
   for _, named in ipairs(names.modulesOf(model)) do
      if named.name:find('%.lora_[AB]$') or names.isOfHead(model, named.name) then
         found[names.saved(model, named.name)] = named.module
      end
   end
   return found
end

---Whether a name is `ending`, or has that after a dot.
---@param name string
---@param ending string
---@return boolean
function names.endsWith(name, ending) return ('.' .. name):sub(-#ending - 1) == '.' .. ending end

---The first few of some names, for a message.
---@param list string[]
---@return string
function names.some(list)
   table.sort(list)
   local rest = #list > 4 and (' and %d more'):format(#list - 4) or ''
   return table.concat(list, ', ', 1, math.min(#list, 4)) .. rest
end

return names
