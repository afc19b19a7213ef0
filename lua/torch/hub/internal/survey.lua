---Asks a server which version of a model it has. Nothing is tried twice, as the cache can serve.
local Failure = require 'torch.hub.internal.Failure'
local contents = require 'torch.hub.internal.contents'
local http = require 'torch.hub.internal.http'
local protocol = require 'torch.hub.internal.protocol'
local settings = require 'torch.hub.internal.settings'
local utils = require 'pl.utils'

local survey = {}

local function ask(url, head, receive)
   local timeout = settings.timeout('HF_HUB_ETAG_TIMEOUT')
   local request = { url = url, head = head, token = settings.token(), timeout = timeout }
   return http.request(request, receive)
end

---The commit that a file's URL leads to, if the server names it.
---@param url string
---@param isHub boolean whether it is known to, so that one which refuses HEAD is worth a GET
---@return string?
function survey.commit(url, isHub)
   return ask(url, true, function(response)
      local commit, status = protocol.commitOf(response), response.status
      if commit or not isHub or status ~= 405 and status ~= 501 then return commit end
      return ask(url, false, protocol.commitOf)
   end)
end

---What the server says of a file, if it would send it.
---@param url string
---@return torch.hub.Facts?
function survey.facts(url)
   local function factsOf(response)
      return response.status == 200 and protocol.factsOf(response) or nil
   end
   local facts, failure = Failure.catch(ask, url, true, function(response)
      if response.status == 405 or response.status == 501 then return ask(url, false, factsOf) end
      return factsOf(response)
   end)
   if failure and not failure.absent then error(failure) end
   return facts
end

---Whether a mirror now has other bytes for a small file. Throws if it does not send the file.
---@param url string
---@param file string
---@param path string the cached copy
---@return boolean
function survey.differs(url, file, path)
   local cached = utils.readfile(path, true) or ''
   return ask(url, false, function(response)
      if response.status ~= 200 then protocol.refuse(response) end
      local facts, body = protocol.factsOf(response), response.first
      if facts.commit then return true end -- It is no mirror, and a download will tell more.
      for bytes in response.read do
         body = body .. bytes
         if #body > #cached then break end
      end
      if body == cached then return false end
      if protocol.hasStrayed(response, file) or contents.isPage(file, body, facts.isHtml) then
         Failure.throw({}, 'the server sent a page')
      end
      return true
   end)
end

return survey
