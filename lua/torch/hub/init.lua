---The files of pretrained models. A model is a local folder, or a name on the Hugging Face hub,
---whose files are fetched into a cache.
local Failure = require 'torch.hub.internal.Failure'
local Repository = require 'torch.hub.internal.Repository'
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local contents = require 'torch.hub.internal.contents'
local kinds = require 'torch.io.kinds'
local names = require 'torch.hub.internal.names'
local option = require 'torch.internal.options'
local paths = require 'paths'
local tablex = require 'pl.tablex'
local utf8 = require 'torch.internal.utf8'
local utils = require 'pl.utils'

local raise, describe = TH.raise, arguments.describe

local hub = {}

---@class torch.hub.Options
---@field revision? string a branch, a tag or a commit, by default 'main'

---@class torch.hub.FileOptions: torch.hub.Options
---@field optional? boolean whether to give nil if the model has no such file

---@class torch.hub.WeightsOptions: torch.hub.Options
---@field lazy? boolean whether to give the entries of `safetensors.open`, which are yet to be read
---@field file? string|string[] the file to read, or several of which the model has one

local FILE_OPTIONS = { revision = true, optional = true }
local WEIGHTS_OPTIONS = { revision = true, lazy = true, file = true }

---A model's files. `open` gives what `read` makes of the path of one, or throws a Failure.
---@class torch.hub.Source
---@field has fun(self: any, file: string): boolean whether the file is on this machine
---@field open fun(self: any, file: string, read: function, isOptional?: boolean): any

---@return torch.hub.Source
local function folderAt(folder)
   local source = {}
   function source.has(_, file) return paths.filep(folder .. '/' .. file) end
   function source:open(file, read)
      if self:has(file) then return read(folder .. '/' .. file) end
      Failure.throw({ absent = true }, '%s/%s: no such file', folder, file)
   end
   return source
end

---@return torch.hub.Source
local function sourceOf(model, revision)
   if type(model) ~= 'string' then
      raise('expected the name or the path of a model, got %s', describe(model))
   elseif revision ~= nil and not names.isInside(revision) then
      raise('%s: %s is not a branch, a tag or a commit', model, describe(revision))
   elseif paths.dirp(model) or paths.filep(model) then
      if revision then raise('%s is a path on this machine, and so has no revisions', model) end
      return folderAt(model)
   elseif not names.isModel(model) then
      raise('%s: no such file or folder, and not the name of a model on the hub', model)
   end
   return Repository.of(model, revision or 'main')
end

local function readText(path)
   local text, problem = utils.readfile(path, true)
   if not text then raise('%s', problem) end
   return text
end

local function readJson(path)
   local ok, value = pcall(require('cjson').decode, utf8.unmarked(readText(path)))
   if not ok then raise('%s: not JSON: %s', path, value) end
   return value
end

---A file's kind is told by its contents, since a download has no name yet.
---@param lazy? boolean
local function weightsReader(lazy)
   return function(path)
      local kind, description = kinds.of(contents.head(path))
      if kinds.mayBePytorch(kind) then
         local stream = Stream.open(path, 'hub.weights')
         local tensors = stream:whileUnchanged(require 'torch.pytorch.internal.weights', lazy)
         if not lazy then stream:abandon() end
         return { tensors = tensors, metadata = {} }
      elseif description and kind ~= 'safetensors' then
         raise('%s: not a safetensors file, nor one of PyTorch: %s', path, description)
      end
      local tensors, metadata = require('torch.safetensors')[lazy and 'open' or 'load'](path)
      return { tensors = tensors, metadata = metadata }
   end
end

---@return table<string, string> shardOf the file that holds each tensor
local function readIndex(path)
   local index = readJson(path)
   local shardOf = type(index) == 'table' and index.weight_map
   if type(shardOf) ~= 'table' or type(tablex.keys(shardOf)[1]) ~= 'string' then
      raise('%s: no weight_map says which file holds each tensor', path)
   end
   for _, shard in pairs(shardOf) do
      if not names.isInside(shard) then
         raise('%s: %s is not the name of a file inside the model', path, describe(shard))
      end
   end
   return shardOf
end

local function openShards(source, index, read)
   local shardOf, all = source:open(index, readIndex), { tensors = {}, metadata = {} }
   for shard in tablex.sort(tablex.makeset(tablex.values(shardOf))) do
      local weights, failure = Failure.catch(source.open, source, shard, read)
      if failure then raise('%s', failure.message) end
      for name, x in pairs(weights.tensors) do
         if (shardOf[name] or shard) == shard then all.tensors[name] = x end
      end
      tablex.update(all.metadata, weights.metadata)
   end
   for name, shard in pairs(shardOf) do
      if not all.tensors[name] then
         raise('%s lacks %q, which %s puts there', shard, name, index)
      end
   end
   return all
end

local function openWeights(source, file, read)
   return names.isIndex(file) and openShards(source, file, read) or source:open(file, read)
end

---Reads the first of some files that a model has. Those that are here already are tried first.
---@param files string[]
local function findWeights(source, files, read)
   local function isHere(file) return source:has(file) end
   local order, first = tablex.filter(files, isHere), nil
   tablex.insertvalues(order, tablex.filter(files, function(file) return not isHere(file) end))
   for _, file in ipairs(order) do
      local weights, failure = Failure.catch(openWeights, source, file, read)
      if not failure then return weights end
      if not failure.absent or #order == 1 then error(failure) end
      first = first or failure
   end
   Failure.throw({}, '%s, and there is no %s either', first.message, table.concat(order, ' or ', 2))
end

---Calls `body`, and reports a Failure at the program's line.
local function reporting(body, ...)
   local value, failure = Failure.catch(body, ...)
   if failure then raise('%s', failure.message) end
   return value
end

local function checkFile(model, file)
   if not names.isInside(file) then
      raise('%s: %s is not the name of a file', model, describe(file))
   end
end

local function open(caller, read, model, file, options)
   options = option.known(options, FILE_OPTIONS, caller)
   local source = sourceOf(model, options.revision)
   checkFile(model, file)
   local value, failure = Failure.catch(source.open, source, file, read, options.optional)
   if failure and not (failure.absent and options.optional) then raise('%s', failure.message) end
   return value
end

---The contents of one of a model's files.
---@param model string such as 'distilbert/distilgpt2', or a folder
---@param file string such as 'merges.txt'
---@param options? torch.hub.FileOptions
---@return string
function hub.text(model, file, options) return open('hub.text', readText, model, file, options) end

---The value in one of a model's JSON files.
---@param model string
---@param file string such as 'config.json'
---@param options? torch.hub.FileOptions
---@return any
function hub.json(model, file, options) return open('hub.json', readJson, model, file, options) end

---The tensors in a model's `model.safetensors`, or in the files that its
---`model.safetensors.index.json` names, or else in its `pytorch_model.bin`, sharded or not.
---@param model string also the path of a safetensors file, of one of PyTorch's, or of an index
---@param options? torch.hub.WeightsOptions
---@return table<string, any> tensors
---@return table<string, string> metadata
function hub.weights(model, options)
   options = option.known(options, WEIGHTS_OPTIONS, 'hub.weights')
   local source, files = sourceOf(model, options.revision), options.file
   if files ~= nil then
      files = type(files) == 'table' and files[1] and files or { files }
      for _, file in ipairs(files) do
         checkFile(model, file)
      end
   elseif paths.filep(model) then
      source, files = folderAt(paths.dirname(model)), { paths.basename(model) }
   end
   local weights =
      reporting(findWeights, source, files or names.WEIGHTS, weightsReader(options.lazy))
   return weights.tensors, weights.metadata
end

return hub
