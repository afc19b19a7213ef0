---Fills a Part from a URL: tries again after passing faults, resumes, and checks what came.
local Failure = require 'torch.hub.internal.Failure'
local contents = require 'torch.hub.internal.contents'
local http = require 'torch.hub.internal.http'
local lfs = require 'lfs'
local protocol = require 'torch.hub.internal.protocol'
local settings = require 'torch.hub.internal.settings'
local survey = require 'torch.hub.internal.survey'
local system = require 'paths.internal.system'

---@class torch.hub.Download
---@field url string
---@field file string its name in the model
---@field part torch.hub.Part
---@field commit? string the only one that will do
---@field isHub boolean whether the server is known to name commits
---@field relatives string[] the paths of other versions, any of which may be the same bytes

local RETRIES, FIRST_WAIT, LONGEST_WAIT = 5, 0.5, 600

local PAGE = 'the server sent a login or error page in place of the file'

---Most commits leave most files as they were.
---@param job torch.hub.Download
---@param facts torch.hub.Facts
local function adoptRelative(job, facts)
   local hash = facts.checksum or facts.etag
   while hash and #job.relatives > 0 do
      local path = table.remove(job.relatives)
      if lfs.attributes(path, 'size') == facts.size and contents.hasHash(path, hash) then
         if job.part:adopt(path) then return true end
      end
   end
   return false
end

---@param part torch.hub.Part
---@param response torch.hub.Response
---@param size? integer
local function copyBody(part, response, size)
   local bytes, done, shown = response.first, part:size(), nil ---@type string?, integer, string?
   local isWatched = system.isTerminal(io.stderr) or require('torch.internal.notebook').show ~= nil
   Failure.finally(function() return shown and io.stderr:write('\n') end, function()
      while bytes and done <= (size or done) do
         part:append(bytes)
         done = done + #bytes
         local progress = isWatched and ('\r%.0f MB'):format(done / 1e6) or nil
         if progress ~= shown then
            io.stderr:write(progress, size and (' of %.0f'):format(size / 1e6) or '')
            shown = progress
         end
         bytes = response.read()
      end
   end)
end

---@param job torch.hub.Download
---@param facts torch.hub.Facts
local function checkWhole(job, facts)
   local part, size = job.part, job.part:size()
   local function reject(fields, ...)
      part:restart()
      Failure.throw(fields, ...)
   end
   local isPage = contents.isPage(job.file, contents.head(part.path), facts.isHtml)
   local hash = facts.checksum or isPage and facts.etag
   if hash and contents.hasHash(part.path, hash) then return end
   if isPage then reject({}, PAGE) end
   if size ~= (facts.size or size) then
      reject({ passing = true, corrupt = true }, 'it has %.0f bytes, not %.0f', size, facts.size)
   end
   if hash then
      local format = "it came damaged or cut short: its %.0f bytes lack the hub's checksum, %s"
      reject({ passing = true, corrupt = true }, format, size, hash)
   end
end

---Some caching proxies pass the hub's headers on only in answer to HEAD.
---@param job torch.hub.Download
---@return string?
local function askChecksum(job)
   local facts = survey.facts(job.url)
   return facts and facts.commit == (job.commit or facts.commit) and facts.checksum or nil
end

---@param job torch.hub.Download
---@param request torch.hub.Request
---@param response torch.hub.Response
---@return torch.hub.Facts
local function receive(job, request, response)
   local part, status = job.part, response.status
   local function startAgain()
      part:restart()
      Failure.throw({ passing = true }, 'the server did not continue the same file')
   end
   if status == 416 and request.from then startAgain() end
   if status ~= 200 and status ~= 206 then protocol.refuse(response, request.token) end
   local facts = protocol.factsOf(response)
   if job.commit and facts.commit and facts.commit ~= job.commit then
      Failure.throw({}, 'the server has it from commit %s, not %s', facts.commit, job.commit)
   end
   if job.isHub and not facts.commit then
      facts.checksum = facts.checksum
         or facts.etag
         or askChecksum(job)
         or Failure.throw({}, '%s: it has named commits before, and now names none', PAGE)
   end
   -- A page must not cost the bytes that are here already.
   local isPage = request.from and facts.isHtml and contents.isPage(job.file, response.first)
   if isPage or not facts.checksum and protocol.hasStrayed(response, job.file) then
      Failure.throw({}, PAGE)
   end
   if adoptRelative(job, facts) then return facts end
   if facts.from == 0 then
      part:restart(facts.version)
   elseif not facts.version or facts.version ~= part:version() or facts.from ~= part:size() then
      startAgain()
   end
   copyBody(part, response, facts.size)
   if status == 206 and part:size() < facts.size then
      Failure.throw({ passing = true }, 'the server sent only some of the rest')
   end
   checkWhole(job, facts)
   return facts
end

local function try(job)
   local request = {
      url = job.url,
      token = settings.token(),
      timeout = settings.timeout('HF_HUB_DOWNLOAD_TIMEOUT'),
      from = job.part:version() and job.part:size(),
   }
   return http.request(request, function(response) return receive(job, request, response) end)
end

---@param job torch.hub.Download
---@return torch.hub.Facts
return function(job)
   local retries, furthest, wasCorrupt = 0, job.part:size(), false
   while true do
      local facts, failure = Failure.catch(try, job)
      if not failure then return facts end
      -- A transfer that keeps getting further is worth any number of tries.
      if job.part:version() and job.part:size() > furthest then
         retries, furthest = 0, job.part:size()
      end
      local wait = math.max(failure.wait or 0, FIRST_WAIT * 2 ^ retries)
      local isHopeless = retries == RETRIES or wait > LONGEST_WAIT or wasCorrupt and failure.corrupt
      if not failure.passing or isHopeless then error(failure) end
      io.stderr:write(('%s: %s. Trying again in %g s\n'):format(job.file, failure.message, wait))
      system.sleep(wait)
      retries, wasCorrupt = retries + 1, wasCorrupt or failure.corrupt == true
   end
end
