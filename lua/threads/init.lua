---Torch7's `threads` package: pools of threads with Lua states of their own, and locks.
require 'torch'

---@class threads
local threads = require 'threads.internal.package'

require 'threads.pool'
require 'threads.locks'
require 'threads.thread'

---The same as `threads.Threads.serialization`.
threads.serialization = threads.Threads.serialization

-- The package was once the class of pools itself.
return setmetatable(threads, { __call = function(_, ...) return threads.Threads(...) end })
