---`th --profile`: profiles the whole run, and reports when it ends, however it does.
local profiler = require 'torch.internal.profiler'

---Starts profiling.
---@param tracePath? string where to write a trace as well
---@return function finish which reports, unless `os.exit` has already
return function(tracePath)
   local exit, finished = os.exit, false
   local function finish()
      if finished then return end
      finished = true
      local profile = profiler.stop()
      io.stdout:flush()
      io.stderr:write(tostring(profile), '\n')
      if tracePath then profile:saveTrace(tracePath) end
   end
   rawset(os, 'exit', function(...)
      finish()
      exit(...)
   end)
   profiler.start()
   return finish
end
