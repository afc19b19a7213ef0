---The evaluator's loop, and the running of cells.
local entries = require 'th.repl.entries'
local history = require 'th.kernel.history'
local interrupt = require 'th.repl.interrupt'
local json = require 'th.kernel.json'
local native = require 'th.kernel.native'
local notebook = require 'torch.internal.notebook'
local printer = require 'th.print'
local queries = require 'th.kernel.queries'

-- A cell may use these globals for variables of its own, and must still get its reply.
local error, type = error, type

local evaluator = {}

local stdin, count = io.stdin, 0

local function publish(kind, content)
   native.ask(('publish %s '):format(kind) .. json.encode(content))
end

-- Pictures

---The name of the output that each window has in this cell.
local shown = setmetatable({}, { __mode = 'k' })

local function showWindow(window, content, caption)
   local forms = require('th.kernel.pictures')(content, caption)
   local kind = shown[window] and 'update_display_data' or 'display_data'
   shown[window] = shown[window] or native.newName()
   publish(kind, { data = forms, metadata = {}, transient = { display_id = shown[window] } })
end

-- Cells

---Front ends show the traceback alone, so it has the message too.
local function failure(problem, name)
   local lines = {}
   for line in (problem .. '\n'):gmatch('(.-)\n') do
      lines[#lines + 1] = line
   end
   local message = problem:match('^(.-)\nstack traceback:\n') or problem
   return { status = 'error', ename = name or 'Error', evalue = message, traceback = lines }
end

local function textOf(...)
   local text = printer.format(...)
   return text:sub(-1) == '\n' and text:sub(1, -2) or text
end

---Runs code as the prompt would.
---@param announce? function is called first, once an interruption would be heard
---@return table? failure
local function run(code, name, show, announce)
   local action, fault = entries.interpret(code, name, show)
   local problem, pressed = entries.perform(function()
      if announce then announce() end
      if action then action() end
   end)
   if not action then
      return failure(fault --[[@as string]], 'SyntaxError')
   end
   if pressed then return failure(problem or 'interrupted', 'Interrupted') end
   return problem and failure(problem)
end

local function evaluateAll(expressions)
   local results = {}
   for key, code in pairs(type(expressions) == 'table' and expressions or {}) do
      local text = ''
      results[key] = run(tostring(code), '=expression', function(_, ...) text = textOf(...) end)
         or { status = 'ok', data = { ['text/plain'] = text }, metadata = {} }
   end
   return results
end

local function execute(request)
   local code, isSilent = request.code, request.silent == true
   local isStored, record = not isSilent and request.store_history ~= false, {}
   if isStored then
      count = count + 1
      record = history.add(code)
   end
   for window in pairs(shown) do
      shown[window] = nil
   end
   native.renewInput(stdin)
   local function announce() publish('execute_input', { code = code, execution_count = count }) end
   local function show(isQuiet, ...)
      if isStored then entries.keep(...) end
      -- The window of a picture says nothing that the picture does not.
      if isQuiet or isSilent or select('#', ...) == 1 and shown[...] then return end
      record.output = textOf(...)
      local data = { ['text/plain'] = record.output }
      publish('execute_result', { execution_count = count, data = data, metadata = {} })
   end
   local leaves = entries.asksToLeave(code)
   return run(leaves and '' or code, '=cell ' .. count, show, announce)
      or {
         status = 'ok',
         user_expressions = evaluateAll(request.user_expressions),
         payload = json.list { leaves and { source = 'ask_exit', keepkernel = false } or nil },
      }
end

-- The loop

local HANDLERS = {
   execute_request = execute,
   is_complete_request = queries.isComplete,
   complete_request = queries.complete,
   inspect_request = queries.inspect,
   history_request = history.answer,
}

local function handle(kind, content)
   local request, problem = json.decode(content)
   if not request then error(('cannot read the %s: %s'):format(kind, problem), 0) end
   if kind ~= 'history_request' and type(request.code) ~= 'string' then
      error(('the %s has no code'):format(kind), 0)
   end
   return HANDLERS[kind](request)
end

---Answers the relay's requests until it hangs up.
---@param start function what the command line asks for
function evaluator.run(start)
   notebook.show = showWindow
   interrupt.neverQuit()
   entries.begin(function()
      local problem = entries.perform(start)
      if problem then entries.complain(problem) end
   end)
   local request = native.ask('ready')
   while request do
      local kind, content = request:match('^(%S+) (.*)')
      local ok, reply = pcall(handle, kind, content)
      reply = ok and reply or failure(tostring(reply))
      reply.execution_count = kind == 'execute_request' and count or nil
      request = native.ask('reply ' .. json.encode(reply))
   end
end

return evaluator
