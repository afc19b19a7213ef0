---Where one model's files are on this machine. Its folder in Moonflow's cache holds:
---
---    @snapshots/COMMIT/FILE
---    @mirrored/REVISION/@N/FILE  from a server that names no commit; N counts its changes from 0
---    @absent/COMMIT/FILE         empty, for an optional file that the version does not have
---    @absent/@REVISION@N/FILE    the same for a server that names no commit
---    @refs/REVISION              the versions that it has been seen at, the latest first
---    @hub                        the endpoint that last named a commit
---    FILE                        from `main`, as Moonflow's first release stored it: part of @0
---
---A version is a COMMIT or an @N. huggingface_hub's cache has `snapshots` and `refs` too, and
---`.no_exist` for `@absent`.
local Stream = require 'torch.io.stream'
local contents = require 'torch.hub.internal.contents'
local dir = require 'pl.dir'
local lfs = require 'lfs'
local names = require 'torch.hub.internal.names'
local paths = require 'paths'
local protocol = require 'torch.hub.internal.protocol'
local settings = require 'torch.hub.internal.settings'
local tablex = require 'pl.tablex'
local utils = require 'pl.utils'

---@class torch.hub.Cache
---@field folder string
---@field parts string the folder of unfinished downloads, which all models share
---@field private snapshots string[] huggingface_hub's folder of them, and then Moonflow's
---@field private absent string[] the same for the marks of absent files
---@field private refs string[] the same for the revision's file
---@field private revision string
local Cache = {}
Cache.__index = Cache

---@param model string
---@param revision string
---@return torch.hub.Cache
function Cache.new(model, revision)
   local folder = settings.ownCache() .. '/' .. model
   local hub = settings.hubCache() .. '/models--' .. model:gsub('/', '--')
   return setmetatable({
      folder = folder,
      parts = settings.ownCache() .. '/@parts',
      snapshots = { hub .. '/snapshots', folder .. '/@snapshots' },
      absent = { hub .. '/.no_exist', folder .. '/@absent' },
      refs = { hub .. '/refs/' .. revision, folder .. '/@refs/' .. names.escape(revision) },
      revision = revision,
   }, Cache)
end

---@param version string
---@return boolean
function Cache.isCommit(version) return not version:find('^@') end

local function write(path, text) -- The cache may be read-only.
   if not paths.mkdir(paths.dirname(path)) then return end
   pcall(Stream.replace, path, Stream.writeBytes, text)
end

---The paths of the files under a folder, by their names in it.
local function filesIn(folder)
   local files = {}
   for _, path in ipairs(paths.dirp(folder) and dir.getallfiles(folder) or {}) do
      files[path:sub(#folder + 2)] = path
   end
   return files
end

---The versions in a file of `refs`.
local function listedIn(ref)
   local function isVersion(word) return word:find('^@%d+$') or protocol.asCommit(word) end
   return tablex.filter(utils.split(utils.readfile(ref) or ''), isVersion)
end

---Notes the revision's version, for when the server cannot be asked.
---@param version string
function Cache:remember(version)
   local own = listedIn(self.refs[2])
   if version == self.revision or version == own[1] and version == self:history()[1] then return end
   local others = tablex.filter(own, function(other) return other ~= version end)
   write(self.refs[2], version .. '\n' .. table.concat(others, '\n'))
end

---The versions that the revision has been seen at, the latest first.
---@return string[]
function Cache:history()
   local function seen(ref) return lfs.attributes(ref, 'modification') or 0 end
   local versions = listedIn(self.refs[2])
   local at = seen(self.refs[1]) > seen(self.refs[2]) and 1 or math.min(2, #versions + 1)
   tablex.insertvalues(versions, at, listedIn(self.refs[1]))
   if not tablex.find(versions, '@0') then table.insert(versions, '@0') end
   return versions
end

---The latest version from a server that names no commit, and the one that would follow it.
---@return string latest
---@return string next
function Cache:mirrored()
   local latest = 0
   for _, version in ipairs(self:history()) do
      latest = math.max(latest, tonumber(version:match('^@(%d+)')) or 0)
   end
   return '@' .. latest, '@' .. latest + 1
end

---@param endpoint string one that has named a commit
function Cache:noteHub(endpoint)
   if not self:isHub(endpoint) then write(self.folder .. '/@hub', endpoint) end
end

---@param endpoint string
---@return boolean
function Cache:isHub(endpoint) return utils.readfile(self.folder .. '/@hub') == endpoint end

---Where a version's downloads belong.
---@param version string
---@return string
function Cache:folderOf(version)
   if Cache.isCommit(version) then return self.snapshots[2] .. '/' .. version end
   return ('%s/@mirrored/%s/%s'):format(self.folder, names.escape(self.revision), version)
end

---@private
---@return string? path
function Cache:released(file)
   local path = self.folder .. '/' .. file
   return self.revision == 'main' and not file:find('@') and paths.filep(path) and path or nil
end

---The paths of a version's file.
---@param version string
---@param file string
---@return string[]
function Cache:copies(version, file)
   local places = { self:folderOf(version) .. '/' .. file }
   local released = version == '@0' and self:released(file)
   if Cache.isCommit(version) then
      table.insert(places, 1, ('%s/%s/%s'):format(self.snapshots[1], version, file))
   elseif released and not contents.isPage(file, contents.head(released)) then
      table.insert(places, released)
   end
   return tablex.filter(places, paths.filep)
end

---The files of a version that Moonflow has downloaded.
---@param version string
---@return table<string, string> paths by name
function Cache:files(version)
   local files = {}
   for _, folder in ipairs { self:folderOf(version), version == '@0' and self.folder or nil } do
      for file in pairs(filesIn(folder)) do
         files[file] = self:copies(version, file)[1]
      end
   end
   return files
end

---The folder of Moonflow's marks for a version.
---@private
function Cache:marksOf(version)
   local prefix = Cache.isCommit(version) and '' or '@' .. names.escape(self.revision)
   return self.absent[2] .. '/' .. prefix .. version
end

---@param version string
---@param file string one that the version does not have
function Cache:noteAbsent(version, file) write(self:marksOf(version) .. '/' .. file, '') end

---Whether a version is known not to have a file. Of one that was never asked for, nothing is known.
---@param version string
---@param file string
---@return boolean
function Cache:lacks(version, file)
   return paths.filep(self:marksOf(version) .. '/' .. file)
      or paths.filep(('%s/%s/%s'):format(self.absent[1], version, file))
end

---The files that Moonflow has found a version not to have.
---@param version string
---@return table<string, string> marks by name
function Cache:absences(version) return filesIn(self:marksOf(version)) end

---@private
function Cache:hasWeights(version)
   local function has(file) return names.isInside(file) and self:copies(version, file)[1] end
   local function hasShards(index)
      for _, shard in pairs(require('cjson').decode(utils.readfile(index)).weight_map) do
         if not has(shard) then return false end
      end
      return true
   end
   for _, file in ipairs(names.WEIGHTS) do
      local path = has(file)
      if path and (not names.isIndex(file) or select(2, pcall(hasShards, path)) == true) then
         return true
      end
   end
   return false
end

---The versions in the order in which they serve when the server cannot be asked. An update that is
---unfinished must not displace a whole model, so the latest with all its weights comes first, and
---otherwise the latest of those with the most files, present or known to be absent.
---@return string[]
function Cache:ranking()
   local history, worth = self:history(), {}
   for _, version in ipairs(history) do
      local known = tablex.size(self:files(version)) + tablex.size(self:absences(version))
      worth[version] = self:hasWeights(version) and math.huge or known
   end
   local versions = tablex.keys(worth)
   table.sort(versions, function(a, b)
      if worth[a] ~= worth[b] then return worth[a] > worth[b] end
      return tablex.find(history, a) < tablex.find(history, b)
   end)
   return versions
end

---Every version of a file that is here, but for those of a mirror's earlier states.
---@param file string
---@return string[] paths
---@return string[] commits those that have it
function Cache:relatives(file)
   local found, commits = self:copies(self:mirrored(), file), {}
   for _, snapshots in ipairs(self.snapshots) do
      for commit in paths.iterdirs(snapshots) do
         local path = ('%s/%s/%s'):format(snapshots, commit, file)
         if paths.filep(path) then
            table.insert(found, path)
            table.insert(commits, commit)
         end
      end
   end
   return found, commits
end

---Removes the unfinished downloads that the first release left beside a file, and a page that it
---took for the file, once a download has made up for that.
---@param file string
---@param isReplaced? boolean
function Cache:tidy(file, isReplaced)
   local folder, released = paths.dirname(self.folder .. '/' .. file), self:released(file)
   for name in paths.files(folder, '%.lua_%w+%.part$') do
      os.remove(folder .. '/' .. name)
   end
   if isReplaced and released and contents.isPage(file, contents.head(released)) then
      os.remove(released)
   end
end

return Cache
