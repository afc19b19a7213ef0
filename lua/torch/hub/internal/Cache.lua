---Where one model's files are on this machine. Its folder in Moonflow's cache holds:
---
---    @snapshots/COMMIT/FILE
---    @refs/REVISION           the commit that a branch or tag was last seen at
---    @mirrored/REVISION/FILE  from a server that names no commit
---    FILE                     from `main`, as Moonflow's first release stored it
---
---huggingface_hub's cache has `snapshots` and `refs` of the same form.
local Stream = require 'torch.io.stream'
local contents = require 'torch.hub.internal.contents'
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
      refs = { hub .. '/refs/' .. revision, folder .. '/@refs/' .. names.escape(revision) },
      revision = revision,
   }, Cache)
end

---The commits that the revision has been seen at, the latest first.
---@return string[]
function Cache:commits()
   local commits, latest = {}, -math.huge
   for _, ref in ipairs(self.refs) do
      local commit = protocol.asCommit(utils.readfile(ref))
      local seen = commit and lfs.attributes(ref, 'modification')
      if seen then
         table.insert(commits, seen >= latest and 1 or #commits + 1, commit)
         latest = seen
      end
   end
   return commits
end

---Notes the revision's commit, for when the hub cannot be asked. The cache may be read-only.
---@param commit string
function Cache:remember(commit)
   local ref = self.refs[2]
   if commit == self.revision or commit == self:commits()[1] then return end
   if not paths.mkdir(paths.dirname(ref)) then return end
   pcall(Stream.replace, ref, function(stream) stream:writeBytes(commit) end)
end

---Where a download belongs.
---@param commit? string
---@param file string
---@return string
function Cache:placeFor(commit, file)
   if commit then return ('%s/%s/%s'):format(self.snapshots[2], commit, file) end
   return ('%s/@mirrored/%s/%s'):format(self.folder, names.escape(self.revision), file)
end

---@private
---@return string? path
function Cache:released(file)
   local path = self.folder .. '/' .. file
   return self.revision == 'main' and not file:find('@') and paths.filep(path) and path or nil
end

---The paths of a file at a commit.
---@param commit string|false false for the copies whose commit is not known
---@param file string
---@return string[]
function Cache:copies(commit, file)
   local places = { self:placeFor(commit or nil, file) }
   local released = not commit and self:released(file)
   if commit then
      table.insert(places, 1, ('%s/%s/%s'):format(self.snapshots[1], commit, file))
   elseif released and not contents.isPage(file, contents.head(released)) then
      table.insert(places, released)
   end
   return tablex.filter(places, paths.filep)
end

---Whether the copies of unknown commit are evidently not of the same one as the file at `path`.
---@param file string
---@param path string
---@return boolean
function Cache:disagrees(file, path)
   local other = self:copies(false, file)[1]
   if not other then return false end
   return lfs.attributes(other, 'size') ~= lfs.attributes(path, 'size')
      or contents.head(other) ~= contents.head(path)
end

---Every version of a file that is here.
---@param file string
---@return string[] paths
---@return string[] commits those that have it
function Cache:versions(file)
   local found, commits = self:copies(false, file), {}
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
