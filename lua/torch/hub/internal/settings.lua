---What the environment says about downloads. The variables mean what they do to huggingface_hub.
local Failure = require 'torch.hub.internal.Failure'
local TH = require 'torch.internal.TH'
local paths = require 'paths'
local system = require 'paths.internal.system'
local utf8 = require 'torch.internal.utf8'
local utils = require 'pl.utils'

local variable = system.variable

local settings = {}

local TRUE = { ['1'] = true, ON = true, YES = true, TRUE = true }

local function flag(...) return TRUE[(variable(...) or ''):upper()] == true end

---@return string?
local function path(...)
   local value = variable(...)
   if not value then return nil end
   value = value:gsub('^~%f[/%z]', { ['~'] = variable('HOME') })
   return paths.concat((value:gsub('%${([%w_]+)}', os.getenv):gsub('%$([%w_]+)', os.getenv)))
end

local function under(folder, name) return folder and paths.concat(folder, name) end

local function caches() return variable('XDG_CACHE_HOME') or under(variable('HOME'), '.cache') end

local function hubHome() return path('HF_HOME') or under(caches(), 'huggingface') end

---The folder that downloads go to.
---@return string
function settings.ownCache()
   return under(caches(), 'moonflow/hub')
      or TH.raise('downloads need a cache: set XDG_CACHE_HOME or HOME')
end

---The cache of huggingface_hub, which is only read.
---@return string
function settings.hubCache()
   return path('HF_HUB_CACHE', 'HUGGINGFACE_HUB_CACHE') or under(hubHome(), 'hub')
end

---@return string url without a final slash
function settings.endpoint()
   local url = (variable('HF_ENDPOINT') or 'https://huggingface.co'):gsub('/+$', '')
   return url:find('^%a+:/') and url or 'http://' .. url
end

---@return boolean
function settings.isOffline() return flag('HF_HUB_OFFLINE', 'TRANSFORMERS_OFFLINE') end

---@param name string the variable
---@return integer seconds
function settings.timeout(name)
   local seconds = tonumber(variable(name) or 10) or -1
   if seconds < 0 or seconds ~= seconds then
      Failure.throw({}, '%s is not a number of seconds', name)
   end
   return seconds > 0 and math.ceil(math.min(seconds, 1e6)) or 10
end

---@return string?
function settings.token()
   if flag('HF_HUB_DISABLE_IMPLICIT_TOKEN') then return nil end
   local token, origin = variable('HF_TOKEN', 'HUGGING_FACE_HUB_TOKEN'), 'HF_TOKEN'
   if not (token and token:find('%S')) then
      origin = path('HF_TOKEN_PATH') or under(hubHome(), 'token')
      if not (origin and paths.filep(origin)) then return nil end
      token = utils.readfile(origin) or Failure.throw({}, 'cannot read the token in %s', origin)
   end
   token = utf8.unmarked(assert(token)):gsub('^%s+', ''):match('^.*%S')
   if token and token:find('%c') then
      Failure.throw({}, '%s has a control character in it', origin)
   end
   return token
end

return settings
