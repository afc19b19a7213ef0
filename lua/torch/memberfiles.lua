---Torch7 had a file for each class of `nn`, each method of `optim` and so on, which other packages
---require by name, as in `require 'nn.Linear'`. Here such a name gives the package's member.
local PACKAGES = require 'torch.internal.setOf' 'nn optim sys threads torch'

---The members whose files had another name.
local RENAMED = { ['sys.colors'] = 'COLORS', ['threads.threads'] = 'Threads' }

table.insert(package.loaders, function(name)
   local packageName, key = name:match('^(%a+)[./]([%w_]+)$')
   if not PACKAGES[packageName] then return nil end
   -- While a package is loading, a placeholder that is no table stands for it.
   local members = package.loaded[packageName] or require(packageName)
   local member = type(members) == 'table' and members[RENAMED[name] or key]
   return member and function() return member end
end)
