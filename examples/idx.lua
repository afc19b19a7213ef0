---Reads data sets in MNIST's format: IDX files of bytes, gzipped or not.
local ffi = require 'ffi'

ffi.cdef [[
   typedef struct gzFile_s *gzFile;
   gzFile gzopen(const char *path, const char *mode);
   int gzread(gzFile file, void *buffer, unsigned size);
   int gzclose(gzFile file);
]]
local zlib = ffi.load('z') --[[@as any]]

local idx = {}

idx.DEFAULT_FOLDER = '/usr/share/datasets/fashion-mnist'

local function check(condition, path, problem, ...)
   if not condition then error(path .. ': ' .. problem:format(...), 0) end
end

---The contents of a file. zlib unpacks one that starts like a gzip file, whatever its name.
---@param path string
---@return string
local function contents(path)
   local file = zlib.gzopen(path, 'rb')
   check(file ~= nil, path, 'cannot be opened')
   local buffer, parts = ffi.new('char[65536]'), {}
   local count
   repeat
      count = zlib.gzread(file, buffer, 65536)
      parts[#parts + 1] = ffi.string(buffer, math.max(count, 0))
   until count <= 0
   check(zlib.gzclose(file) == 0 and count == 0, path, 'is cut short or damaged')
   return table.concat(parts)
end

---Reads the file `name`, or `name.gz`, which must hold bytes in `dims` dimensions.
---@param name string
---@param dims integer
---@return torch.Tensor
---@return string path
local function read(name, dims)
   local path = paths.filep(name) and name or name .. '.gz'
   check(paths.filep(path), name, 'no such file, with or without .gz (see --data)')
   local bytes, start = contents(path), 4 + 4 * dims
   local isIdx = bytes:sub(1, 4) == string.char(0, 0, 8, dims) and #bytes >= start
   check(isIdx, path, 'is not an IDX file of bytes in %d dimensions', dims)
   local sizes, count = {}, 1
   for dim = 1, dims do
      local a, b, c, d = bytes:byte(4 * dim + 1, 4 * dim + 4)
      sizes[dim] = ((a * 256 + b) * 256 + c) * 256 + d
      count = count * sizes[dim]
   end
   check(#bytes - start == count, path, 'has %d bytes of data, not %.0f', #bytes - start, count)
   check(count > 0, path, 'is empty')
   local storage = torch.ByteStorage():string(bytes)
   return torch.ByteTensor(storage, start + 1, torch.LongStorage(sizes)), path
end

---One part of a data set.
---@param folder string
---@param part 'train'|'t10k'
---@return torch.Tensor images N x 1 x 28 x 28 floats from 0 to 1
---@return torch.Tensor labels N classes from 1 to 10
function idx.load(folder, part)
   local images, imagePath = read(('%s/%s-images-idx3-ubyte'):format(folder, part), 3)
   local labels, labelPath = read(('%s/%s-labels-idx1-ubyte'):format(folder, part), 1)
   local count, height, width = images:size(1), images:size(2), images:size(3)
   check(height == 28 and width == 28, imagePath, 'has %dx%d images, not 28x28', height, width)
   check(labels:size(1) == count, labelPath, 'has %d labels for %d images', labels:size(1), count)
   check(labels:max() <= 9, labelPath, 'has the label %d, and the last class is 9', labels:max())
   return images:float():div(255):view(count, 1, 28, 28), labels:long():add(1)
end

return idx
