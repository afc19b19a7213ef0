---Torch7 had a file for each class of `nn` and each method of `optim`, which other packages require
---by name, as in `require 'nn.Linear'`. Here such a name gives the package's member.
local PACKAGES = { nn = true, optim = true }

table.insert(package.loaders, function(name)
   local packageName, key = name:match('^(%a+)[./]([%w_]+)$')
   if not PACKAGES[packageName] then return nil end
   -- While a package is loading, a placeholder that is no table stands for it.
   local members = package.loaded[packageName] or require(packageName)
   local member = type(members) == 'table' and members[key]
   return member and function() return member end
end)
