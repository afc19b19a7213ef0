---Loads a package with the JIT compiler off. Its loops run once, so compiling them would cost
---more than it saves.
---@param load function
return function(load)
   local wasOn = jit.status()
   jit.off()
   local ok, problem = pcall(load)
   if wasOn then jit.on() end
   if not ok then error(problem, 0) end
end
