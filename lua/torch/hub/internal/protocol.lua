---What the headers of a response say, in the hub's terms. A plain mirror says little or nothing.
local Failure = require 'torch.hub.internal.Failure'

local protocol = {}

---@class torch.hub.Facts
---@field commit? string
---@field size? integer of the whole file
---@field from? integer the offset at which the body starts
---@field version? string the same in two responses only if they are of the same bytes
---@field checksum? string the hub's hash of the file
---@field etag? string which the hub makes a hash too, but another server may make anything
---@field isHtml boolean

---The hub describes a large file as it redirects to where the file is kept.
local function fromHub(response, name)
   for _, headers in ipairs(response.hops) do
      if headers[name] then return headers[name] end
   end
end

local function count(text) return tonumber((text or ''):match('^%d+$')) end

local function hashIn(etag)
   local hash = (etag or ''):match('^W?/?"?(%x+)"?$')
   return hash and (#hash == 40 or #hash == 64) and hash:lower() or nil
end

---@param text string?
---@return string? commit only if it is safe as a folder's name and in a URL
function protocol.asCommit(text) return text and #text <= 80 and text:match('^(%w+)%s*$') or nil end

---@param response torch.hub.Response
---@return string?
function protocol.commitOf(response)
   local header = fromHub(response, 'x-repo-commit')
   return protocol.asCommit(header)
end

---@param response torch.hub.Response one with the status 200 or 206
---@return torch.hub.Facts
function protocol.factsOf(response)
   local headers, linked = response.headers, fromHub(response, 'x-linked-etag')
   local from, size = '0', headers['content-length']
   if response.status == 206 then
      from, size = (headers['content-range'] or ''):match('^bytes (%d+)%-%d+/(%d+)$')
   end
   local sent, promised = count(size), count(fromHub(response, 'x-linked-size'))
   if sent and promised and sent ~= promised then
      Failure.throw({}, 'the server offers %.0f bytes for a file of %.0f', sent, promised)
   end
   local commit = protocol.commitOf(response)
   local strongTag = not (headers.etag or ''):find('^W/') and headers.etag or ''
   local version = linked or (commit or '') .. strongTag
   return {
      commit = commit,
      size = sent or promised,
      from = count(from),
      version = version ~= '' and ('%s %.0f'):format(version, sent or promised or -1) or nil,
      checksum = hashIn(linked),
      etag = hashIn(headers.etag),
      isHtml = (headers['content-type'] or ''):lower():find('html') ~= nil,
   }
end

local PRIVATE = 'there is no such model, or it is private and needs a valid HF_TOKEN'
local CAUSES = {
   GatedRepo = 'the model is gated: accept its terms on the hub, and set HF_TOKEN or log in',
   RepoNotFound = PRIVATE,
   RevisionNotFound = 'the model has no such revision',
   EntryNotFound = 'the model has no such file',
   [401] = PRIVATE,
   [403] = PRIVATE,
   [404] = 'there is no such model or file',
   [407] = 'the proxy wants a login',
   [429] = 'the server has had too many requests',
   [511] = 'the network wants a login',
}

local LASTING = { [501] = true, [505] = true, [511] = true }

---Throws the Failure that an unsuccessful response stands for.
---@param response torch.hub.Response
---@param token? string which a server may repeat, but no message must
function protocol.refuse(response, token)
   local status, headers = response.status, response.headers
   local code, remark = headers['x-error-code'], headers['x-error-message'] or ''
   if token and remark:find(token, 1, true) then remark = '' end
   local failure = {
      code = code,
      -- A bucket that may not be listed answers 403 for a missing file.
      absent = code == 'EntryNotFound' or not code and (status == 404 or status == 403),
      passing = status == 408 or status == 429 or status >= 500 and not LASTING[status],
      wait = count((headers.ratelimit or ''):match(';%s*r=0%s*;%s*t=(%d+)'))
         or count(headers['retry-after']),
   }
   local cause = CAUSES[code] or CAUSES[status] or 'the server did not send the file'
   remark = remark ~= '' and ': ' .. remark:sub(1, 300):gsub('%c', ' ') or ''
   Failure.throw(failure, '%s (HTTP %d%s)', cause, status, remark)
end

return protocol
