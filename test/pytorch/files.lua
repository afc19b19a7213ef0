-- th test/pytorch/files.lua FOLDER COUNT
-- For files.py: loads each of its files, and writes the leaves of the value as an .npz file.
local folder, count = arg[1], tonumber(arg[2])

local function flatten(value, path, leaves)
   if type(value) ~= 'table' then
      leaves[path] = value
      return leaves
   end
   for key, item in pairs(value) do
      if key ~= 'n' then flatten(item, path .. '/' .. key, leaves) end
   end
   return leaves
end

for i = 0, count - 1 do
   local path = folder .. '/' .. i
   torch.numpy.save(path .. '.npz', flatten(torch.load(path), '', {}), { compressed = i % 2 == 0 })
end
