---Prints every name that programs may rely on, one a line. A spec compares them with the list that
---this writes:
---
---    build/bin/th tools/public-names.lua >test/public-names.txt
local names = paths.dofile('manual/names.lua')()

-- These modules load into no package's table.
for _, module in ipairs { 'torch.hub', 'trepl.colorize' } do
   for key in pairs(require(module)) do
      table.insert(names, module .. '.' .. key)
   end
end

-- These switches are kept by THC, and read through a metatable.
local SWITCHES = [[cudnn.benchmark cudnn.fastest cudnn.deterministic cudnn.allowTF32
   cutorch.allowTF32 cutorch.launchBlocking]]
for package, key in SWITCHES:gmatch('(%w+)%.(%w+)') do
   if require(package)[key] ~= nil then table.insert(names, package .. '.' .. key) end
end

for name in require('torch.native').declarations:gmatch('[ *](TH%w*_[%w_]+)%(') do
   table.insert(names, name)
end

table.sort(names)
print(table.concat(names, '\n'))
