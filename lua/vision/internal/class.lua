---Defines a class that files and `findModules` know by name, but that `vision` does not show.
---@param name string
---@param parentName? string
---@return any class
---@return any parent
return function(name, parentName) return torch.class(name, parentName, {}) end
