---The relay: queues requests for the evaluator, passes on what that says, and itself answers what
---cannot wait for a cell.
---
---The evaluator says a word and then waits: `ready` or `reply CONTENT` for the next request,
---`publish TYPE CONTENT` until that is sent, and `input` for a line, unless it says `cancel`.
local channels = require 'th.kernel.channels'
local json = require 'th.kernel.json'
local native = require 'th.kernel.native'
local outputs = require 'th.kernel.outputs'
local system = require 'paths.internal.system'

local relay = {}

-- How often the processes are looked at, and how long a cell may hold up a shutdown.
local WATCH_SECONDS, FAREWELL_SECONDS = 0.5, 2

-- The cells that were sent with one that fails may still be on their way.
local STRAGGLER_SECONDS = 0.05

local END_OF_INPUT = '\4' -- A console's Ctrl-D.

---@class th.kernel.Setup
---@field connection th.kernel.Connection
---@field version string Moonflow's
---@field launcher? integer the process that started the kernel
---@field link integer
---@field output integer the descriptors that tell when the evaluator has spoken, and has written

local setup ---@type th.kernel.Setup
local queue, first, last, abortedUpTo = {}, 1, 0, 0
---The request that the evaluator has, if any, and its content.
---@type any, table
local current, settings = nil, {}
local count, isWaiting, isAsking, isEnding = 0, false, false, false

---@param process integer|'self'|nil
---@return integer? parent nil if the process is gone
function relay.parentOf(process)
   local file = io.open(('/proc/%s/stat'):format(process))
   if not file then return nil end
   local status = file:read('*a') or ''
   file:close()
   return tonumber(status:match('.*%) %S (%d+)'))
end

local function setStatus(state, request)
   channels.publish('status', { execution_state = state }, request)
end

-- The relay's own answers

local answers = {}

function answers.kernel_info_request()
   return {
      status = 'ok',
      protocol_version = channels.PROTOCOL,
      implementation = 'moonflow',
      implementation_version = setup.version,
      language_info = {
         name = 'lua',
         version = _VERSION:match('[%d.]+'),
         mimetype = 'text/x-lua',
         file_extension = '.lua',
      },
      banner = ('Moonflow %s. Type ? for help.'):format(setup.version),
      help_links = json.list {},
      supported_features = json.list {},
   }
end

function answers.comm_info_request() return { status = 'ok', comms = {} } end

---No widget has a counterpart here.
function answers.comm_open(content, request)
   channels.publish('comm_close', { comm_id = content.comm_id, data = {} }, request)
end

function answers.interrupt_request()
   native.stop('interrupt')
   return { status = 'ok' }
end

function answers.shutdown_request(content, request)
   local reply = { status = 'ok', restart = content.restart == true }
   channels.publish('shutdown_reply', reply, request)
   isEnding = true
   return reply
end

---With a count, a notebook would number the cell as if it had run.
local function abort() return { status = 'aborted', execution_count = json.null } end

local function failure(cause)
   return { status = 'error', ename = 'Error', evalue = cause, traceback = { cause } }
end

local function refuse(_, request)
   if not request.type:find('_request$') then return nil end
   return failure(('the kernel takes no %s on %s'):format(request.type, request.channel))
end

local function answer(request, how)
   setStatus('busy', request)
   local reply = how(json.decode(request.content) or {}, request)
   if reply then channels.reply(request, reply) end
   setStatus('idle', request)
end

-- The evaluator's requests

local EVALUATED = require 'torch.internal.setOf' [[
   execute_request is_complete_request complete_request inspect_request history_request
]]

---@return boolean came whether there was a message
local function enqueue()
   local request = channels.receive('shell')
   if request then
      last = last + 1
      queue[last] = request
   end
   return request ~= nil
end

local function handOver(request)
   current, settings, isWaiting = request, json.decode(request.content) or {}, false
   if request.type == 'execute_request' then outputs.begin(request, settings.silent == true) end
   setStatus('busy', request)
   native.tell(request.type .. ' ' .. request.content)
end

local function dispatch()
   while isWaiting and first <= last and not isEnding do
      local request, isAborted = queue[first], first <= abortedUpTo
      queue[first], first = nil, first + 1
      if isAborted and request.type == 'execute_request' then
         answer(request, abort)
      elseif EVALUATED[request.type] then
         handOver(request)
      else
         answer(request, answers[request.type] or refuse)
      end
   end
end

---Whatever was sent before a front end could know of the failure is aborted.
local function reportFailure(reply)
   if settings.stop_on_error ~= false then
      system.sleep(STRAGGLER_SECONDS)
      local deadline = system.steadyTime() + WATCH_SECONDS
      repeat
      until not enqueue() or system.steadyTime() > deadline
      abortedUpTo = last
   end
   local content = { ename = reply.ename, evalue = reply.evalue, traceback = reply.traceback }
   channels.publish('error', content, current)
end

---@param content string the JSON of the reply to the current request
local function conclude(content)
   if current.type == 'execute_request' then
      local reply = json.decode(content) or {}
      outputs.finish()
      count, isEnding = reply.execution_count, isEnding or (reply.payload or {})[1] ~= nil
      if reply.status == 'error' and settings.silent ~= true then reportFailure(reply) end
   end
   channels.reply(current, content)
   setStatus('idle', current)
   current, settings = nil, {}
end

-- What the evaluator says

local function giveInput(line)
   if isAsking then native.tell(line) end
   isAsking = false
end

local words = {}

function words.ready() isWaiting = true end

function words.reply(content)
   conclude(content)
   isWaiting = true
end

function words.publish(message)
   outputs.add(message:match('^(%S+) (.*)'))
   native.tell('')
end

function words.input()
   isAsking = true
   if settings.allow_stdin ~= true then
      local note = 'th: the input is empty, as this front end cannot ask for any\n'
      outputs.add('stream', json.encode { name = 'stderr', text = note })
      return giveInput('')
   end
   outputs.settle()
   repeat -- An answer that came too late for an interrupted cell is not for this one.
   until channels.receive('stdin') == nil
   channels.send(
      'stdin',
      current.route,
      'input_request',
      { prompt = '', password = false },
      current
   )
end

function words.cancel() giveInput('') end

---Ends the request of an evaluator that has crashed or exited.
local function mourn()
   isEnding = true
   if not current then return end
   local reply = failure('the kernel has ended, and its variables are lost')
   reply.execution_count = count
   conclude(json.encode(reply))
end

local function hear()
   local text = native.hear()
   if not text then return mourn() end
   local word, rest = text:match('^(%a+) ?(.*)')
   words[word](rest)
end

-- The loop

local function takeControl()
   local request = channels.receive('control')
   if request then answer(request, answers[request.type] or refuse) end
end

local function takeInput()
   local message = channels.receive('stdin')
   if not message or message.type ~= 'input_reply' then return end
   local line = (json.decode(message.content) or {}).value
   giveInput(type(line) == 'string' and line ~= END_OF_INPUT and line .. '\n' or '')
end

local function serve()
   local sockets, evaluator, looked = channels.sockets, relay.parentOf('self'), 0
   local handlers = {
      [sockets.shell] = enqueue,
      [sockets.control] = takeControl,
      [sockets.stdin] = takeInput,
      [sockets.iopub] = channels.welcome,
      [sockets.hb] = channels.echo,
      [setup.link] = hear,
      [setup.output] = function() outputs.gather(1) end,
   }
   local sources = require('pl.tablex').keys(handlers)
   while not isEnding do
      for source in pairs(native.poll(math.min(outputs.patience(), WATCH_SECONDS), sources)) do
         handlers[source]()
      end
      if outputs.patience() == 0 then outputs.gather(0) end
      dispatch()
      if system.steadyTime() > looked + WATCH_SECONDS then
         looked = system.steadyTime()
         if relay.parentOf('self') ~= evaluator then mourn() end
         if relay.parentOf(evaluator) ~= setup.launcher then isEnding = true end
      end
   end
end

---Lets the evaluator end as a program does, with its files flushed, unless it takes too long.
local function dismiss()
   native.hangUp()
   if current then native.stop('interrupt') end
   local deadline = system.steadyTime() + FAREWELL_SECONDS
   while system.steadyTime() < deadline do
      local ready = native.poll(WATCH_SECONDS, { setup.link, setup.output })
      if ready[setup.link] and not native.hear() then return end
      native.output(0)
   end
   native.stop('kill')
end

---Serves until the kernel is shut down, or the evaluator or its parent has gone.
---@param given th.kernel.Setup
---@return boolean ok
function relay.run(given)
   setup = given
   local ok, problem = pcall(function()
      channels.open(setup.connection)
      setStatus('starting')
      serve()
      outputs.finish()
   end)
   if not ok then io.stderr:write('th: ', tostring(problem), '\n') end
   channels.close()
   dismiss()
   return ok
end

return relay
