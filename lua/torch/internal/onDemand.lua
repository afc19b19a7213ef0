---Stands for a module until one of its functions is called, so that start-up does not pay for it.
---@param module string
---@param names string its functions, with spaces between them
---@return table<string, function>
return function(module, names)
   local functions = {}
   for name in names:gmatch('%S+') do
      functions[name] = function(...) return require(module)[name](...) end
   end
   return functions
end
