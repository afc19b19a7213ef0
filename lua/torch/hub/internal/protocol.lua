---What the headers of a response say, in the hub's terms. A plain mirror says little or nothing.
local Failure = require 'torch.hub.internal.Failure'
local names = require 'torch.hub.internal.names'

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
   -- A server may compress unasked. Its sizes and offsets are then not the file's.
   local isPacked = (headers['content-encoding'] or 'identity'):lower() ~= 'identity'
   local sent = not (isPacked and response.status == 200) and count(size) or nil
   local promised = count(fromHub(response, 'x-linked-size'))
   if sent and promised and sent ~= promised then
      Failure.throw({}, 'the server offers %.0f bytes for a file of %.0f', sent, promised)
   end
   local commit = protocol.commitOf(response)
   local strongTag = not (headers.etag or ''):find('^W/') and headers.etag or ''
   local version = isPacked and '' or linked or (commit or '') .. strongTag
   return {
      commit = commit,
      size = sent or promised,
      from = count(from),
      version = version ~= '' and ('%s %.0f'):format(version, sent or promised or -1) or nil,
      -- The hub's own ETag is the hash, also if a proxy has made it weak. A store's is not.
      checksum = hashIn(linked or headers['x-repo-commit'] and headers.etag),
      etag = hashIn(headers.etag),
      isHtml = (headers['content-type'] or ''):lower():find('html') ~= nil,
   }
end

---Whether a redirect that was not the hub's has led to a message. A store that keeps files under
---other names does not call them text, or else gives them a tag or a name.
---@param response torch.hub.Response
---@param file string
---@return boolean
function protocol.hasStrayed(response, file)
   local headers, kind = response.headers, (response.headers['content-type'] or ''):lower()
   local ending = '/' .. file:match('[^/]*$')
   local path = names.unescape(response.url:match('^[^?#]*'))
   return #response.hops > 1
      and path:sub(-#ending) ~= ending
      and (kind:find('^text/') or kind:find('json')) ~= nil
      and not (protocol.commitOf(response) or headers.etag or headers['content-disposition'])
end

---An HTTP date, or else the present, as seconds from some fixed moment.
local function momentOf(text)
   local day, month, year, hour, min, sec = (text or ''):match(
      '(%d%d) (%a%a%a) (%d%d%d%d) (%d%d):(%d%d):(%d%d) GMT'
   )
   month = month and ('JanFebMarAprMayJunJulAugSepOctNovDec'):find(month)
   local date = os.date('!*t') --[[@as osdateparam]]
   if month then
      date = { year = year, month = (month + 2) / 3, day = day, hour = hour, min = min, sec = sec }
   end
   date.isdst = false
   return os.time(date) or 0
end

---The seconds that a server wants before the next request. A date is by its clock, not by ours.
local function waitFor(headers)
   local after = headers['retry-after']
   return count((headers.ratelimit or ''):match(';%s*r=0%s*;%s*t=(%d+)'))
      or count(after)
      or after and momentOf(after) - momentOf(headers.date)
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
   -- A bucket that may not be listed answers 403 for a missing file. But a file that the hub has
   -- described exists, whatever the store that it leads to says.
   local isMissing = (status == 404 or status == 403) and not fromHub(response, 'x-linked-etag')
   local failure = {
      code = code,
      commit = protocol.commitOf(response),
      absent = code == 'EntryNotFound' or not code and isMissing,
      passing = status == 408 or status == 429 or status >= 500 and not LASTING[status],
      wait = waitFor(headers),
   }
   local cause = CAUSES[code] or CAUSES[status] or 'the server did not send the file'
   remark = remark ~= '' and ': ' .. remark:sub(1, 300):gsub('%c', ' ') or ''
   Failure.throw(failure, '%s (HTTP %d%s)', cause, status, remark)
end

return protocol
