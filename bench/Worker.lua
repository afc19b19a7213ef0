---One side of the comparison: a process that stays alive and answers each line with a line.
---
---    describe                    ok NAME AND VERSION
---    device NAME                 ok                where the cases that follow put their tensors
---    mode NAME                   ok                for PyTorch, from now on: see pytorch/mode.py
---    prepare GROUP CASE WORD...  ok
---    loss                        ok NUMBER         of one step of the prepared case, which trains
---    time COUNT                  ok SECONDS        for COUNT steps of the prepared case
---
---Any answer may be `error MESSAGE` instead. Between requests the process is stopped, since an
---OpenMP runtime spins for a while after its work, which would slow the other side. In a job
---of several ranks, the first talks for all, and the others sleep until it passes a request on.
local utils = require 'pl.utils'

local quote = utils.quote_arg

---@class bench.Worker
---@field private pid string
---@field private requests file*
---@field private answers file*
---@field private ended? boolean
---@field private isJob? boolean
local Worker = {}
Worker.__index = Worker

---@param command string[]
---@param threads integer
---@param isJob? boolean whether the command is a launcher of ranks
---@return bench.Worker
function Worker.start(command, threads, isJob)
   -- Lua's pipes go one way, so requests take a named one.
   local fifo = os.tmpname()
   os.remove(fifo)
   assert(utils.execute('mkfifo -m 600 ' .. quote(fifo)), 'cannot make a pipe at ' .. fifo)
   local script = 'exec < %s; echo $$; OMP_NUM_THREADS=%d MKL_NUM_THREADS=%d exec %s'
   local answers = assert(io.popen(script:format(quote(fifo), threads, threads, quote(command))))
   -- Open for reading too, so that writing to a worker that has died raises no SIGPIPE.
   local requests = assert(io.open(fifo, 'r+'))
   local pid = answers:read('*l')
   os.remove(fifo)
   return setmetatable({ pid = pid, requests = requests, answers = answers, isJob = isJob }, Worker)
end

---A job needs none, as ranks of one thread do not spin.
---@private
---@param name string
function Worker:signal(name)
   if not self.isJob then os.execute(('kill -%s %s'):format(name, self.pid)) end
end

---@param ... string|number the words of the request
---@return string
function Worker:ask(...)
   if self.ended then error('a worker has ended', 0) end
   self:signal('CONT')
   self.requests:write(table.concat({ ... }, ' '), '\n')
   self.requests:flush()
   local line = self.answers:read('*l')
   self.ended = not line
   if self.ended then error('a worker has ended', 0) end
   self:signal('STOP')
   local status, answer = line:match('^(%S*) ?(.*)$')
   if status ~= 'ok' then error(status == 'error' and answer or line, 0) end
   return answer
end

---The most memory that the process has had resident.
---@return number
function Worker:peakBytes()
   local status = assert(utils.readfile('/proc/' .. self.pid .. '/status'))
   return 1024 * tonumber(status:match('VmHWM:%s*(%d+)'))
end

function Worker:close()
   self:signal('KILL')
   self.requests:write('\n') -- which ends a job
   self.requests:close()
   self.answers:close()
end

return Worker
