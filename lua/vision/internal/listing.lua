---Walks folders. The system's listing says what each entry is, so, unlike `lfs.dir`, this need not
---ask about each of a million files.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local lfs = require 'lfs'
local system = require 'paths.internal.system'

-- A C name can be declared only once, and programs declare these themselves: hence the aliases.
ffi.cdef [[
typedef struct { uint64_t inode, next; uint16_t length; uint8_t type; char name[]; } moonflow_entry;
void *moonflow_opendir(const char *path) asm("opendir");
moonflow_entry *moonflow_readdir(void *folder) asm("readdir");
int moonflow_closedir(void *folder) asm("closedir");
]]

local C = ffi.C --[[@as any]]

-- Linux's values. Links, and entries on some file systems, have to be asked about.
local MODES = { [4] = 'directory', [8] = 'file' }

local listing = {}

---Hidden entries, and what archivers and file servers leave: `.DS_Store`, `._photo.jpg`...
local function isLitter(name) return name:byte() == 46 or name == '__MACOSX' or name == '@eaDir' end

local function fail(path, code)
   TH.raise('cannot read the folder %s: %s', path, system.describeError(code))
end

---The names in a folder, sorted by their bytes. A broken link counts as a file, so that it is
---reported when it is read.
---@param path string
---@return string[] files
---@return string[] folders
function listing.read(path)
   local folder, found = C.moonflow_opendir(path), { file = {}, directory = {} }
   if folder == nil then fail(path, ffi.errno()) end
   while true do
      local _ = ffi.errno(0) -- the end and a failure differ only in this
      local entry = C.moonflow_readdir(folder)
      if entry == nil then break end
      local name = ffi.string(entry.name)
      if not isLitter(name) then
         local list =
            found[MODES[entry.type] or lfs.attributes(path .. '/' .. name, 'mode') or 'file']
         if list then list[#list + 1] = name end
      end
   end
   local code = ffi.errno()
   C.moonflow_closedir(folder)
   if code ~= 0 then fail(path, code) end
   table.sort(found.file)
   table.sort(found.directory)
   return found.file, found.directory
end

local function identityOf(path)
   ---@type any
   local attributes = lfs.attributes(path) or fail(path, ffi.errno())
   return ('%.0f:%.0f'):format(attributes.dev, attributes.ino)
end

---Calls `visit` for the folder `root/start` and for all below it. Links are followed, except back
---to `root` or to a folder that they are in.
---@param root string
---@param start string
---@param visit fun(folder: string, files: string[]) gets the folder's path from the root
function listing.walk(root, start, visit)
   local entered = { [identityOf(root)] = true }
   local function enter(folder)
      local path = root .. '/' .. folder
      local identity = identityOf(path)
      if entered[identity] then return end
      entered[identity] = true
      local files, folders = listing.read(path)
      visit(folder, files)
      for _, name in ipairs(folders) do
         enter(folder .. '/' .. name)
      end
      entered[identity] = nil
   end
   enter(start)
end

return listing
