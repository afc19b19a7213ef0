---The files of pretrained models. A model is a local folder, or a name on the Hugging Face hub,
---from which `curl` fetches each file once.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local paths = require 'paths'
local system = require 'paths.internal.system'
local utils = require 'pl.utils'

local raise, quote = TH.raise, utils.quote_arg

local hub = {}

---@return string?
local function setting(name)
   local value = os.getenv(name)
   return value ~= '' and value or nil
end

local function cacheFolder()
   local cache, home = setting('XDG_CACHE_HOME'), setting('HOME')
   if not cache and not home then raise('downloads need a cache: set XDG_CACHE_HOME or HOME') end
   return paths.concat(cache or home .. '/.cache', 'moonflow/hub')
end

---Whether every part of a relative path is a plain name, which is safe in a URL and in the cache.
local function isPlain(path) return ('/' .. path):gsub('/[%w_][%w_.-]*', '') == '' end

local WEIGHT_FILES = { safetensors = true, t7 = true, pt = true, pth = true, bin = true }

---Whether this could be a name on the hub, rather than a mistaken path.
local function isName(model)
   return isPlain(model) and not model:find('/.*/') and not WEIGHT_FILES[paths.extname(model)]
end

-- The token goes from the shell's own printf down a pipe, so that no command line shows it.
local WITH_TOKEN = [[printf 'Authorization: Bearer %s\n' "$HF_TOKEN" | curl --header @- ]]
local FLAGS = '--fail --location --globoff --connect-timeout 30 --speed-limit 1 --speed-time 120 '
   .. "--write-out '%{http_code} %{errormsg}'"

local REFUSED = 'there is no such model, or it is private and needs a valid HF_TOKEN'
local HTTP_FAULTS =
   { ['401'] = REFUSED, ['403'] = REFUSED, ['404'] = 'there is no such model or file' }

---@return string? problem
local function curl(url, path)
   local token = setting('HF_TOKEN')
   if not paths.findprogram('curl') then return 'the program curl is not installed' end
   if token and token:find('%c') then return 'HF_TOKEN has a control character in it' end
   local command = ('%s %s %s --output %s --url %s; echo " $?"'):format(
      token and WITH_TOKEN or 'curl',
      FLAGS,
      system.isTerminal(io.stderr) and '--progress-bar' or '--silent',
      quote(path),
      quote(url)
   )
   local pipe = assert(io.popen(command))
   local code, message, status = pipe:read('*a'):match('^(%d*) ?(.*) (%d+)\n$')
   pipe:close()
   if status == '0' then return nil end
   if HTTP_FAULTS[code] then return ('%s (HTTP %s)'):format(HTTP_FAULTS[code], code) end
   return message and message ~= '' and message or 'curl was stopped'
end

---Fetches a file beside `path`, and renames it only once `read` accepts it: the cache never holds a
---part of a file, or a proxy's login page.
local function download(url, path, read)
   local folder = paths.dirname(path)
   if not paths.dirp(folder) and not paths.mkdir(folder) then
      raise('cannot create the folder %s', folder)
   end
   io.stderr:write('Downloading ', url, '\n')
   local partial = ('%s.%s.part'):format(path, paths.basename(paths.tmpname()))
   local ok, problem = pcall(function()
      local failure = curl(url, partial)
      if failure then return failure end
      read(partial)
      return select(2, os.rename(partial, path))
   end)
   os.remove(partial)
   if not ok or problem then raise('cannot fetch %s: %s', url, problem) end
end

---What `read` makes of the path of one of a model's files.
local function open(model, file, read)
   if type(model) ~= 'string' then
      raise('expected the name or the path of a model, got %s', arguments.describe(model))
   elseif type(file) ~= 'string' or not isPlain(file) then
      raise('%s: %s is not the name of a file', model, arguments.describe(file))
   end
   if paths.dirp(model) then return read(model .. '/' .. file) end
   if not isName(model) then
      raise('%s: no such file or folder, and not the name of a model on the hub', model)
   end
   local path = ('%s/%s/%s'):format(cacheFolder(), model, file)
   if not paths.filep(path) then
      local endpoint = (setting('HF_ENDPOINT') or 'https://huggingface.co'):gsub('/+$', '')
      download(('%s/%s/resolve/main/%s'):format(endpoint, model, file), path, read)
   end
   return read(path)
end

local function readText(path)
   local text, problem = utils.readfile(path, true)
   if not text then raise('%s', problem) end
   return text
end

local function readJson(path)
   local ok, value = pcall(require('cjson').decode, readText(path))
   if not ok then raise('%s: not JSON: %s', path, value) end
   return value
end

---The contents of one of a model's files.
---@param model string such as 'distilbert/distilgpt2', or a folder
---@param file string such as 'merges.txt'
---@return string
function hub.text(model, file) return open(model, file, readText) end

---The value in one of a model's JSON files.
---@param model string
---@param file string such as 'config.json'
---@return any
function hub.json(model, file) return open(model, file, readJson) end

---The tensors in a model's `model.safetensors`.
---@param model string also the path of a safetensors file
---@return table<string, torch.Tensor> tensors
---@return table<string, string> metadata
function hub.weights(model)
   local load = require('torch.safetensors').load
   if type(model) == 'string' and paths.filep(model) then return load(model) end
   return open(model, 'model.safetensors', load)
end

return hub
