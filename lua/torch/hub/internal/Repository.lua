---A revision of a model on the hub. The first file that a program reads settles the version, and
---all its other files come from that one, however the branch moves meanwhile.
local Cache = require 'torch.hub.internal.Cache'
local Failure = require 'torch.hub.internal.Failure'
local Part = require 'torch.hub.internal.Part'
local TH = require 'torch.internal.TH'
local contents = require 'torch.hub.internal.contents'
local download = require 'torch.hub.internal.download'
local lfs = require 'lfs'
local names = require 'torch.hub.internal.names'
local settings = require 'torch.hub.internal.settings'
local survey = require 'torch.hub.internal.survey'
local tablex = require 'pl.tablex'

---@class torch.hub.Repository: torch.hub.Source
---@field private model string
---@field private revision string
---@field private cache torch.hub.Cache
---@field private settled? string[] the version that the server or the program has named, and then
---any that a mirror has supplied in its place. Without it, the cache chooses
---@field private mirrored string the version that a download is of, if it names no commit
---@field private taken table<string, string|false> the paths of the files that have been read, and
---false for those that were found absent
---@field private last? string the version that the last of them came from
---@field private hasAsked? boolean
local Repository = {}
Repository.__index = Repository

---A mirror's files up to this size may be a message that came in their place.
local SMALL = 2 ^ 20

---Stands for what is read of an optional file that the version does not have.
local ABSENT = {}

---Nearly every model has one of these.
local USUAL = { 'config.json', 'tokenizer_config.json', unpack(names.WEIGHTS) }

---@type table<string, torch.hub.Repository>
local opened = {}

---@param model string
---@param revision string
---@return torch.hub.Repository
function Repository.of(model, revision)
   local cache = Cache.new(model, revision)
   local key = cache.folder .. '@' .. revision
   if not opened[key] then
      Part.sweep(cache.parts)
      local self = setmetatable({ model = model, revision = revision, cache = cache }, Repository)
      self.mirrored, self.taken = cache:mirrored(), {}
      self.settled = names.isCommit(revision) and { revision, self.mirrored } or nil
      opened[key] = self
   end
   return opened[key]
end

---@private
function Repository:url(revision, file)
   local model = settings.endpoint() .. '/' .. names.escapePath(self.model)
   return ('%s/resolve/%s/%s'):format(model, names.escape(revision), names.escapePath(file))
end

---A URL without the password that HF_ENDPOINT may have.
local function shown(url) return (url:gsub('^(%a+://)[^/]*@', '%1')) end

---Whether a version has the very bytes of all that has been read, and lacks all that was absent.
---@private
function Repository:agrees(version)
   local function agreesOn(file, path)
      local copy = self.cache:copies(version, file)[1]
      if not path then return not copy and self.cache:lacks(version, file) end
      return copy and (version == self.last or contents.areSame(copy, path))
   end
   for file, path in pairs(self.taken) do
      if not agreesOn(file, path) then return false end
   end
   return true
end

---@param file string
---@return boolean
function Repository:has(file)
   for _, version in ipairs(self.settled or { self.last or self.cache:ranking()[1] }) do
      if self.cache:copies(version, file)[1] then return true end
   end
   return false
end

---What `read` makes of a file, or a Failure that says what is wrong with it.
local function tryReading(read, path)
   local ok, value = pcall(read, path)
   if ok then return value end
   if type(value) ~= 'string' or TH.isInterruption(value) then error(value, 0) end
   local _, last = value:find(path .. ': ', 1, true)
   Failure.throw({}, '%s', value:sub((last or 0) + 1))
end

---Reads the best copy that can be read, so that a damaged one is fetched again.
---@private
---@return any value nil if there is none, or ABSENT
---@return string? damage
function Repository:readCopy(file, read, isOptional)
   local damage
   for _, version in ipairs(self.settled or self.cache:ranking()) do
      local copies = self.cache:copies(version, file)
      local isAbsent = isOptional and not (copies[1] or damage) and self.cache:lacks(version, file)
      local isFit = (copies[1] or isAbsent) and (self.settled or self:agrees(version))
      if isFit and isAbsent then
         self.taken[file], self.last = false, version
         return ABSENT
      end
      for _, path in ipairs(isFit and copies or {}) do
         local value, failure = Failure.catch(tryReading, read, path)
         if not failure then
            self.taken[file], self.last = path, version
            return value
         end
         damage = ('%s: %s'):format(path, failure.message)
      end
   end
   return nil, damage
end

---The commit that the run is held to, if any.
---@private
---@return string?
function Repository:commit()
   local version = (self.settled or {})[1] or self.last
   return version and Cache.isCommit(version) and version or nil
end

---@private
---@return string version that of the bytes
function Repository:download(file, part)
   local endpoint = shown(settings.endpoint())
   local job = { file = file, part = part, isHub = self.cache:isHub(endpoint) }
   job.commit = self:commit()
   job.url, job.relatives = self:url(job.commit or self.revision, file), self.cache:relatives(file)
   local facts, failure = Failure.catch(download, job)
   if failure then
      local byName = self:url(self.revision, file)
      local isUnknown = failure.code == 'RevisionNotFound' or failure.absent and not failure.code
      if not isUnknown or job.url == byName then error(failure) end
      job.url = byName -- A mirror may have branches only.
      facts = download(job)
   elseif facts.checksum and job.commit and not facts.commit then
      return job.commit
   end
   if facts.commit then self.cache:noteHub(endpoint) end
   return facts.commit or self.mirrored
end

---Holds the rest of the run to a version that has just been downloaded from.
---@private
function Repository:settleOn(version)
   if names.isCommit(self.revision) then return end
   local first = self.last and (self.settled or { self.last })[1] or version
   if Cache.isCommit(version) and not Cache.isCommit(first) then
      local format = 'it is of commit %s, which those read so far may not be. Run the program again'
      Failure.throw({}, format, version)
   end
   self.settled = { first, version }
end

---What the server says of the first of the model's files that it would send at a revision.
---@private
---@return torch.hub.Facts?
function Repository:witness(revision)
   local files = tablex.filter(tablex.keys(self.taken), function(file) return self.taken[file] end)
   for _, file in ipairs(tablex.insertvalues({ files[1] }, USUAL)) do
      local facts = survey.facts(self:url(revision, file))
      if facts and not facts.isHtml then return facts end
   end
   return nil
end

---The version that a refusal shows to lack a file. A mirror answers alike for a missing file,
---revision or model, and for one that is gated, so it is believed only if it offers another file.
---@private
---@param refusal torch.hub.Failure
---@return string
function Repository:versionLacking(refusal)
   local held, named = self:commit(), refusal.commit
   if not refusal.code then
      local atCommit = held and self:witness(held)
      local facts = atCommit
         or self:witness(self.revision)
         or Failure.throw({}, '%s, and the server offers no other file of it', refusal.message)
      named = named or assert(facts).commit or atCommit and held
   end
   if held and named and named ~= held then
      Failure.throw({}, 'the server answers for commit %s, not %s', named, held)
   end
   if not named or self.last and not held then return self.mirrored end
   self.cache:noteHub(shown(settings.endpoint()))
   return named
end

---Notes that the server has no such file, which settles the version as a download does.
---@private
function Repository:noteAbsent(file, refusal)
   local version = self:versionLacking(refusal)
   self.cache:noteAbsent(version, file)
   self.cache:remember(version)
   self:settleOn(version)
   self.taken[file], self.last = false, self.last or version
   return ABSENT
end

---Downloads a file, which enters the cache only once `read` has accepted it.
---@private
function Repository:fetch(file, read, isOptional)
   if settings.isOffline() then
      Failure.throw({}, 'it is not in the cache, and HF_HUB_OFFLINE is set')
   end
   local part =
      Part.acquire(self.cache.parts, ('%s/%s at %s'):format(self.model, file, self.revision))
   return Failure.finally(function() part:release() end, function()
      local value = self:readCopy(file, read, isOptional) -- Another process may have fetched it.
      if value ~= nil then return value end
      local notice = 'Downloading ' .. shown(self:url(self.revision, file)) .. '\n'
      if not isOptional then io.stderr:write(notice) end
      local version, refusal = Failure.catch(self.download, self, file, part)
      if refusal and refusal.absent and isOptional then return self:noteAbsent(file, refusal) end
      if refusal then error(refusal) end
      if isOptional then io.stderr:write(notice) end -- Only now is it known to exist.
      local fetched, failure = Failure.catch(tryReading, read, part.path)
      if failure then
         part:restart()
         error(failure)
      end
      local path = self.cache:folderOf(version) .. '/' .. file
      part:moveTo(path)
      self.cache:tidy(file, true)
      self.cache:remember(version)
      self:settleOn(version)
      self.taken[file], self.last = path, self.last or version
      return fetched
   end)
end

---Weights make a version the one that serves offline. So the other files of the one that they
---displace are brought up to date before them.
---@private
function Repository:catchUp()
   local earlier, taken, last = self.cache:ranking()[1], tablex.copy(self.taken), self.last
   local known = tablex.union(self.cache:files(earlier), self.cache:absences(earlier))
   -- The program has read none of them.
   local function restore()
      self.taken, self.last = taken, last
   end
   Failure.finally(restore, function()
      for file in tablex.sort(known) do
         if not names.isWeights(file) and not self:has(file) then
            self:fetch(file, tostring, true)
         end
      end
   end)
end

---Opens a file at the version, as far as that is settled.
---@private
function Repository:openSettled(file, read, isOptional)
   local value, damage = self:readCopy(file, read, isOptional)
   if value ~= nil then return value end
   local fetched, failure = Failure.catch(function()
      if self.settled and names.isWeights(file) then self:catchUp() end
      return self:fetch(file, read, isOptional)
   end)
   if not failure then return fetched end
   local _, others = self.cache:relatives(file)
   local hint = damage and '. The cache has it, but ' .. damage
      or others[1] and ('. The cache has it for {revision = %q}'):format(others[1])
      or self.cache:copies('@0', file)[1] and '. The cache has it only from an unknown commit'
   local url = shown(self:url(self.revision, file))
   Failure.throw(failure, 'cannot fetch %s: %s%s', url, failure.message, hint or '')
end

---Nothing vouches for a mirror's files, so the small ones are asked for again. If one has changed,
---it was a message or the model has moved on, and none of the rest is known to go with it.
---@private
---@return string? version
function Repository:askMirror()
   local latest, following = self.cache:mirrored()
   local files = self.cache:files(latest)
   for file, path in tablex.sort(files) do
      if not names.isWeights(file) and (lfs.attributes(path, 'size') or 0) <= SMALL then
         local url = self:url(self.revision, file)
         local differs, failure = Failure.catch(survey.differs, url, file, path)
         if failure and not failure.absent then error(failure) end
         if differs then return following end
      end
   end
   return next(files) and latest
end

---Settles on the server's version, if the cache has any and the server tells at the first try.
---@private
function Repository:ask(file)
   local endpoint = shown(settings.endpoint())
   local isHub, isPinned = self.cache:isHub(endpoint), names.isCommit(self.revision)
   local isCached = #self.cache:history() > 1
      or next(self.cache:files('@0'))
      or next(self.cache:absences('@0'))
   local commit = isCached and not isPinned and survey.commit(self:url(self.revision, file), isHub)
   if commit then
      self.cache:noteHub(endpoint)
      self.settled = { commit }
      return
   end
   local version = (isPinned or not isHub) and self:askMirror()
   if not version then return end
   self.mirrored, self.settled = version, isPinned and { self.revision, version } or { version }
end

---Opens a file at the server's version, or at an earlier one if the server cannot deliver.
---@private
function Repository:openLatest(file, read, isOptional)
   if self.last or not self.settled or names.isCommit(self.revision) then
      return self:openSettled(file, read, isOptional)
   end
   local settled = self.settled
   local value, failure = Failure.catch(self.openSettled, self, file, read, isOptional)
   if not failure then
      self.cache:remember(self.last)
      return value
   end
   if failure.absent then error(failure) end
   -- Nothing of the latest version has been read, so one in the cache can still serve whole.
   self.settled = nil
   value = self:readCopy(file, read, isOptional)
   if value == nil then
      self.settled = settled
      error(failure)
   end
   io.stderr:write('Using an earlier version: ', failure.message, '\n')
   return value
end

---@param file string
---@param read fun(path: string): any
---@param isOptional? boolean whether absence is an answer, to be made sure of and remembered. A
---file that is required is always asked for again, as a mirror may have gained it
---@return any
function Repository:open(file, read, isOptional)
   self.cache:tidy(file)
   if not self.hasAsked and not settings.isOffline() then Failure.catch(self.ask, self, file) end
   self.hasAsked = true
   local value = self:openLatest(file, read, isOptional)
   if value == ABSENT then Failure.throw({ absent = true }, '%s has no %s', self.model, file) end
   return value
end

return Repository
