---A revision of a model on the hub. The first file that a program reads settles the commit, and all
---its other files come from that one, however the branch moves meanwhile.
local Cache = require 'torch.hub.internal.Cache'
local Failure = require 'torch.hub.internal.Failure'
local Part = require 'torch.hub.internal.Part'
local download = require 'torch.hub.internal.download'
local http = require 'torch.hub.internal.http'
local names = require 'torch.hub.internal.names'
local protocol = require 'torch.hub.internal.protocol'
local settings = require 'torch.hub.internal.settings'

---@class torch.hub.Repository: torch.hub.Source
---@field private model string
---@field private revision string
---@field private cache torch.hub.Cache
---@field private commit? string|false nil until it is settled, and false if it is not known
---@field private isCertain boolean whether no file of an unknown commit will do: the hub or the
---program named the commit, or such files have proved to be of another
local Repository = {}
Repository.__index = Repository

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
      self.isCertain = names.isCommit(revision)
      self.commit = self.isCertain and revision or nil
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

---The copies of a file that would do, the best first.
---@private
---@return { path: string, commit: string|false }[]
function Repository:copies(file)
   local commits = self.commit and { self.commit } or self.cache:commits() ---@type (string|false)[]
   if not self.isCertain then
      table.insert(commits, self.commit == false and 1 or #commits + 1, false)
   end
   local copies = {}
   for _, commit in ipairs(commits) do
      for _, path in ipairs(self.cache:copies(commit, file)) do
         table.insert(copies, { path = path, commit = commit })
      end
   end
   return copies
end

---@param file string
---@return boolean
function Repository:has(file) return #self:copies(file) > 0 end

---What `read` makes of a file, or a Failure that says what is wrong with it.
local function tryReading(read, path)
   local ok, value = pcall(read, path)
   if ok then return value end
   if type(value) ~= 'string' or value:find('interrupted!?$') then error(value, 0) end
   local _, last = value:find(path .. ': ', 1, true)
   Failure.throw({}, '%s', value:sub((last or 0) + 1))
end

---Reads the best copy that can be read, so that a damaged one is fetched again.
---@private
---@return any value nil if there is none
---@return string? damage
function Repository:readCopy(file, read)
   local damage
   for _, copy in ipairs(self:copies(file)) do
      local value, failure = Failure.catch(tryReading, read, copy.path)
      if not failure then
         self.commit = self.commit or copy.commit
         if copy.commit and self.cache:disagrees(file, copy.path) then self.isCertain = true end
         return value
      end
      damage = ('%s: %s'):format(copy.path, failure.message)
   end
   return nil, damage
end

---@private
---@return string? commit that of the bytes, if it is known
function Repository:download(file, part)
   local job = { file = file, part = part, commit = self.commit or nil }
   job.url, job.relatives = self:url(self.commit or self.revision, file), self.cache:versions(file)
   local facts, failure = Failure.catch(download, job)
   if not failure then return facts.commit or job.commit end
   local byName = self:url(self.revision, file)
   local isUnknown = failure.code == 'RevisionNotFound' or failure.absent and not failure.code
   if not isUnknown or job.url == byName then error(failure) end
   job.url = byName -- A mirror may have branches only.
   return download(job).commit
end

---Downloads a file, which enters the cache only once `read` has accepted it.
---@private
function Repository:fetch(file, read)
   if settings.isOffline() then
      Failure.throw({}, 'it is not in the cache, and HF_HUB_OFFLINE is set')
   end
   local part =
      Part.acquire(self.cache.parts, ('%s/%s at %s'):format(self.model, file, self.revision))
   return Failure.finally(function() part:release() end, function()
      local value = self:readCopy(file, read) -- Another process may have just fetched it.
      if value ~= nil then return value end
      io.stderr:write('Downloading ', shown(self:url(self.revision, file)), '\n')
      local commit = self:download(file, part)
      local fetched, failure = Failure.catch(tryReading, read, part.path)
      if failure then
         part:restart()
         error(failure)
      end
      part:moveTo(self.cache:placeFor(commit, file))
      self.cache:tidy(file, true)
      if commit then self.cache:remember(commit) end
      self.isCertain = self.isCertain or self.commit == nil and commit ~= nil
      self.commit = self.commit or commit or false
      return fetched
   end)
end

---Opens a file at the commit, as far as that is settled.
---@private
function Repository:openSettled(file, read)
   local value, damage = self:readCopy(file, read)
   if value ~= nil then return value end
   local fetched, failure = Failure.catch(self.fetch, self, file, read)
   if not failure then return fetched end
   local _, others = self.cache:versions(file)
   local hint = damage and '. The cache has it, but ' .. damage
      or others[1] and ('. The cache has it for {revision = %q}'):format(others[1])
   local url = shown(self:url(self.revision, file))
   Failure.throw(failure, 'cannot fetch %s: %s%s', url, failure.message, hint or '')
end

---The revision's commit, if the hub says so at the first try.
---@private
---@return string?
function Repository:askCommit(file)
   if settings.isOffline() then return nil end
   return (
      Failure.catch(function()
         local request = {
            url = self:url(self.revision, file),
            head = true,
            token = settings.token(),
            timeout = settings.timeout('HF_HUB_ETAG_TIMEOUT'),
         }
         return http.request(request, protocol.commitOf)
      end)
   )
end

---@param file string
---@param read fun(path: string): any
---@return any
function Repository:open(file, read)
   self.cache:tidy(file)
   local latest = self.commit == nil and self:has(file) and self:askCommit(file)
   if not latest then return self:openSettled(file, read) end
   self.commit, self.isCertain = latest, true
   local value, failure = Failure.catch(self.openSettled, self, file, read)
   if not failure then
      self.cache:remember(latest)
      return value
   end
   if failure.absent then error(failure) end
   -- Nothing of the latest commit has been read, so the one in the cache can still serve whole.
   self.commit, self.isCertain = nil, false
   value = self:readCopy(file, read)
   if value == nil then error(failure) end
   io.stderr:write('Using an earlier version: ', failure.message, '\n')
   return value
end

return Repository
