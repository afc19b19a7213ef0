---What a call of a module is a part of. Only this folder and the graph's capture read it.
local context = {}

---@alias nn.protocol.Mode
---| 'program' # no pass is running, and each call chooses one of the next three
---| 'torch7' # Torch7's forward pass: a module writes to its `output`, and may overwrite its input
---| 'apart' # the same, but no input is overwritten, and the caller gets a copy of the result
---| 'functional' # each call gives new tensors, which autograd or a capture may follow
---| 'handwritten' # as 'program', inside a program's own pass whose results must be the caller's
---| 'forward' # a `compute` runs deferred, into the module's tensors
---| 'backward' # it runs deferred again, for a backward pass

---@type nn.protocol.Mode
context.mode = 'program'

---The innermost block that is running, or else the module that the program called.
---@type nn.Module?
context.caller = nil

---Tells one forward pass of Torch7's from the next, so that a module's second call in it shows.
---@type integer?
context.pass = nil

---The deferred pass that all this is inside, if any.
---@type 'forward'|'backward'|nil
context.region = nil

---@type nn.graph.Capture?
context.capture = nil

local function leave(mode, caller, pass, ok, ...)
   context.mode, context.caller, context.pass = mode, caller, pass
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` in a mode, as a part of the present pass.
---@param mode nn.protocol.Mode
---@param caller? nn.Module by default it stays
---@param f function
---@param ... any
---@return any ...
function context.within(mode, caller, f, ...)
   local outerMode, outerCaller = context.mode, context.caller
   context.mode, context.caller = mode, caller or outerCaller
   return leave(outerMode, outerCaller, context.pass, pcall(f, ...))
end

local passes = 0

---Calls `f(...)` in a mode, as a pass of its own.
---@param mode nn.protocol.Mode
---@param caller? nn.Module
---@param f function
---@param ... any
---@return any ...
function context.begin(mode, caller, f, ...)
   local outerMode, outerCaller, outerPass = context.mode, context.caller, context.pass
   passes = passes + 1
   context.mode, context.caller = mode, caller
   context.pass = (mode == 'torch7' or mode == 'apart') and passes or nil
   return leave(outerMode, outerCaller, outerPass, pcall(f, ...))
end

return context
