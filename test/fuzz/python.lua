-- PyTorch's and NumPy's files, as entries of formats.lua.
local draw = require 'test.support.draw'
local mutate = require 'test.fuzz.mutate'
local pickles = require 'test.support.pickles'
local touch = require 'test.fuzz.touch'
local tree = require 'torch.internal.tree'
local utils = require 'pl.utils'

local FIXTURES = 'test/torch/formats/fixtures/'

---@param names string the fixtures to start from
---@param read fun(path: string)
---@return test.fuzz.Format
local function format(names, read)
   local scratch
   return {
      seeds = function(folder)
         local seeds = {}
         for name in names:gmatch('%S+') do
            table.insert(seeds, (utils.readfile(FIXTURES .. name, true)))
         end
         scratch = folder .. '/scratch'
         return seeds
      end,
      -- Most changes to an archive are to a member, or none would get past its checksum.
      mutate = function(input, other)
         utils.writefile(scratch, input, true)
         local isArchive, files = pcall(pickles.unzip, scratch)
         if not (isArchive and next(files)) or draw.number(0, 1) < 0.25 then
            return mutate(input, other)
         end
         local name = draw.oneOf(tree.keys(files))
         for _, each in ipairs(draw.number(0, 1) < 0.8 and tree.keys(files) or {}) do
            if each:find('data%.pkl$') then name = each end
         end
         files[name] = mutate(files[name], draw.boolean() and files[name] or other)
         local isWritten, bytes = pcall(pickles.zip, scratch, files, draw.number(0, 1) < 0.1)
         return isWritten and bytes or mutate(input, other)
      end,
      read = function(_, folder) read(folder .. '/input') end,
   }
end

local function readPytorch(path)
   touch(torch.pytorch.load(path, { strict = false }))
   local ok, entries = pcall(require('torch.hub').weights, path, { lazy = true })
   if not ok and entries:find('attempt to') then error(entries, 0) end
   for _, entry in pairs(ok and entries or {}) do
      if entry.count < 1e5 then entry:read() end
   end
   if ok then select(2, next(entries)):close() end
end

return {
   pytorch = format(
      'checkpoint.pt protocol5.pt older.pt first.pt types.pt others.pt model.pt',
      readPytorch
   ),
   numpy = format(
      'version1.npy version3.npy plain.npy arrays.npz others.npz',
      function(path) touch(torch.numpy.load(path, { strict = false })) end
   ),
}
