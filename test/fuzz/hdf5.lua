-- HDF5 files, as an entry of formats.lua.
local draw = require 'test.support.draw'
local mutate = require 'test.fuzz.mutate'
local readfile = require('pl.utils').readfile

local WINDOW, MOST_OBJECTS = 24, 100

local function written(path, data, options)
   local file = require('hdf5').open(path, 'w')
   file:write('/', data, options)
   file:close()
   return readfile(path, true)
end

-- Tries each object, since one that is refused must not hide what the others do to the reader.
local function readEach(file)
   local waiting, seen, problem = { file:read() }, {}, nil
   local function visit(object)
      if object._children then
         for _, child in pairs(seen[object._groupID] and {} or object._children) do
            table.insert(waiting, child)
         end
         seen[object._groupID] = true
         return
      end
      local corner = object:dataspaceSize()
      object:all()
      if not table.concat(corner, ' '):find('%f[%d]0') then object:partial(unpack(corner)) end
   end
   for _ = 1, MOST_OBJECTS do
      if #waiting == 0 then break end
      local ok, raised = pcall(visit, table.remove(waiting))
      if not ok and not raised:find(file:filename(), 1, true) then error(raised, 0) end
      problem = problem or not ok and raised
      if not ok and raised:find('hung') then break end
   end
   if problem then error(problem, 0) end
end

---@type test.fuzz.Format
return {
   seeds = function(folder)
      local path, x = folder .. '/input', draw.tensor({ 4, 5 }, 0, 9)
      local compressed = require('hdf5').DataSetOptions():setChunked(2, 3):setDeflate()
      return {
         written(path, { x = x, group = { y = x:byte(), z = x:half() } }),
         written(path, { x = x:int() }, compressed),
         readfile('test/hdf5/h5py.h5', true),
         (readfile('test/hdf5/v110.h5', true)),
      }
   end,
   -- A file is full of addresses and of padding. So most changes move nothing, and are near a byte
   -- that is not zero.
   mutate = function(input, other)
      if #input < WINDOW or draw.number(0, 1) < 0.05 then return mutate(input, other) end
      for _ = 1, draw.integer(1, 3) do
         local at = math.min(input:find('%Z', draw.integer(1, #input)) or 1, #input - WINDOW + 1)
         local part = input:sub(at, at + WINDOW - 1)
         local changed = (mutate(part, other) .. part):sub(1, WINDOW)
         input = input:sub(1, at - 1) .. changed .. input:sub(at + WINDOW)
      end
      return input
   end,
   read = function(_, folder)
      local file = require('hdf5').open(folder .. '/input', 'r')
      local ok, problem = pcall(readEach, file)
      file:close()
      if not ok then error(problem, 0) end
   end,
}
