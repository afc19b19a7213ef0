---The progress bar.
local notebook = require 'torch.internal.notebook'
local system = require 'paths.internal.system'

---@class xlua
local xlua = require 'xlua.internal.package'

local UNITS = { { 'D', 86400e3 }, { 'h', 3600e3 }, { 'm', 60e3 }, { 's', 1e3 }, { 'ms', 1 } }

---A duration in the two largest of its units that are not zero, such as '1h2m' or '1s500ms'.
---@param seconds number
---@return string
function xlua.formatTime(seconds)
   -- The nudge keeps 1.001, which is stored as a little less, from losing its millisecond.
   local left, parts = math.floor(seconds * 1e3 + 1e-6), {}
   for _, unit in ipairs(UNITS) do
      local count = math.floor(left / unit[2])
      if count > 0 and #parts < 2 then
         parts[#parts + 1], left = count .. unit[1], left - count * unit[2]
      end
   end
   return parts[1] and table.concat(parts) or '0ms'
end

local TERMINAL_PERIOD, LOG_PERIOD = 0.05, 30 -- seconds between updates
local WIDEST_LINE, NARROWEST_BAR, TIMES_WIDTH = 120, 20, 32
local SAMPLES = 100 -- the pace is measured over this many calls

---@class xlua.Task
---@field goal number
---@field current number
---@field calls integer
---@field counts number[] a ring of the latest values of `current`
---@field times number[] when each was reported
---@field started number
---@field shown number when the task was last written out
---@field terminal? file* where it is drawn, unless the output is a file or a pipe

---@type xlua.Task?
local task

---@param goal number
---@param now number
---@return xlua.Task
local function newTask(goal, now)
   local isWatched = system.isTerminal(io.output()) or notebook.show and io.output() == io.stdout
   local terminal = isWatched and io.output() or nil
   return {
      goal = goal,
      current = 0,
      calls = 0,
      counts = {},
      times = {},
      started = now,
      shown = terminal and -math.huge or now,
      terminal = terminal,
   }
end

---The time left, or taken if the task is done, and the time of one step.
---@param self xlua.Task
---@param now number
---@return string
local function describeTimes(self, now)
   local oldest = self.calls > SAMPLES and self.calls % SAMPLES + 1 or 1
   local steps = self.current - self.counts[oldest]
   local step = steps > 0 and (now - self.times[oldest]) / steps or 0
   local total = 'Tot: ' .. xlua.formatTime(now - self.started)
   local left = 'ETA: ' .. xlua.formatTime((self.goal - self.current) * step)
   return (self.current >= self.goal and total or left) .. ' | Step: ' .. xlua.formatTime(step)
end

---@param self xlua.Task
---@param width integer
---@return string bar such as '[=====>... 3/10 ..........]'
local function drawBar(self, width)
   local label = (' %s/%s '):format(self.current, self.goal)
   width = math.max(width, NARROWEST_BAR, #label)
   local share = self.current >= self.goal and 1 or math.max(self.current / self.goal, 0)
   local head = math.max(math.floor(share * width), 1)
   local bar = ('='):rep(head - 1) .. '>' .. ('.'):rep(width - head)
   local before = math.floor((width - #label) / 2)
   return '[' .. bar:sub(1, before) .. label .. bar:sub(before + #label + 1) .. ']'
end

---@param self xlua.Task
---@param now number
---@param text? string
local function show(self, now, text)
   local times, note = describeTimes(self, now), text and ' | ' .. text or ''
   if self.terminal then
      -- The last column stays free: a line that wraps cannot be drawn over.
      local columns = system.terminalWidth(self.terminal) - 1
      local bar = drawBar(self, math.min(columns, WIDEST_LINE) - TIMES_WIDTH - #note - 4)
      local line = (' ' .. bar .. '  ' .. times .. note):sub(1, columns)
      local eraser = notebook.show and (' '):rep(columns - #line) or '\27[K'
      io.write('\r', line, eraser, self.current >= self.goal and '\n' or '\r')
   else
      io.write((' %s/%s  %s%s\n'):format(self.current, self.goal, times, note))
   end
   io.flush()
   self.shown = now
end

---Shows how far a loop has come and the time that is left. A terminal or a notebook gets a bar
---that is drawn in place; a file or a pipe gets a line every 30 seconds, and one at the end.
---@param current number
---@param goal number
---@param text? string shown after the bar
function xlua.progress(current, goal, text)
   if type(current) ~= 'number' or type(goal) ~= 'number' then
      error(('xlua.progress: expected numbers, got %s and %s'):format(type(current), type(goal)), 2)
   end
   local now, done = system.steadyTime(), current >= goal
   if not task or task.goal ~= goal or current < task.current then
      -- Loops often report their end a second time.
      if done and not text then return end
      task = newTask(goal, now)
   end
   local slot = task.calls % SAMPLES + 1
   task.counts[slot], task.times[slot] = current, now
   task.current, task.calls = current, task.calls + 1
   if done or now - task.shown >= (task.terminal and TERMINAL_PERIOD or LOG_PERIOD) then
      show(task, now, text)
   end
   if done then task = nil end
end
