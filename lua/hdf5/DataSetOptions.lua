local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local hdf5 = require 'hdf5.internal.package'
local options = require 'torch.internal.options'

---How new datasets are stored. One object may serve any number of writes.
---@class hdf5.DataSetOptions
---@field _chunking? integer[]
---@field _deflate? integer
local DataSetOptions = torch.class('hdf5.DataSetOptions', hdf5)

local DEFAULT_LEVEL, HIGHEST_LEVEL = 6, 9
local ELEMENTS_PER_CHUNK = 2 ^ 14

---Stores datasets in chunks, which lets them be appended to. A chunk is cut to the data's size.
---@param ... integer a size for each dimension
---@return hdf5.DataSetOptions self
function DataSetOptions:setChunked(...)
   if select('#', ...) == 0 then TH.raise('setChunked: expected a size for each dimension') end
   local chunking = {}
   for d = 1, select('#', ...) do
      local size = arguments.integer(select(d, ...), 'setChunked')
      chunking[d] = options.check('setChunked', 'a size', options.period, size)
   end
   self._chunking = chunking
   return self
end

---Compresses datasets, as gzip does.
---@param level? integer from 0 to 9; 6 by default
---@return hdf5.DataSetOptions self
function DataSetOptions:setDeflate(level)
   level = options.check('setDeflate', 'the level', options.count, level or DEFAULT_LEVEL)
   self._deflate = math.min(level, HIGHEST_LEVEL)
   return self
end

---The chunk for a dataset of this size, if it is to have one.
---@param size integer[]
---@param mustGrow boolean
---@return integer[]?
function DataSetOptions:_chunkFor(size, mustGrow)
   local given = self._chunking
   if given and #given ~= #size then
      TH.raise('hdf5: the chunks have %d dimensions, but the data has %d', #given, #size)
   end
   if #size == 0 or not (given or self._deflate or mustGrow) then return nil end
   local chunk, room = {}, ELEMENTS_PER_CHUNK
   for d = #size, 1, -1 do
      chunk[d] = math.min(given and given[d] or room, size[d] > 0 and size[d] or math.huge)
      room = math.max(1, math.floor(room / chunk[d]))
   end
   return chunk
end

---Does nothing, as the options hold nothing.
function DataSetOptions:close() end

function DataSetOptions:__tostring()
   local chunking = self._chunking and table.concat(self._chunking, 'x') or 'none'
   return ('[DataSetOptions: chunking=%s]'):format(chunking)
end
