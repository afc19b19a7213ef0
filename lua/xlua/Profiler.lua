local system = require 'paths.internal.system'

---A set of named stopwatches.
---@class xlua.Profiler
---@field events table<string, xlua.Event>
---@field list xlua.Event[] in the order in which they were first started
---@field off boolean
---@field verbose? boolean
local Profiler = {}
Profiler.__index = Profiler

---@class xlua.Event
---@field name string
---@field real number the clock at its start
---@field cpu number the processor time at its start
---@field reald? number the last reading of the time that has passed
---@field cpud? number the last reading of the processor time used
---@field fps? boolean whether to show a rate too
---@field color? string

---@param mode? 'on'|'off'
---@param verbose? boolean
---@return xlua.Profiler
function Profiler.new(mode, verbose)
   return setmetatable({ events = {}, list = {}, off = mode == 'off', verbose = verbose }, Profiler)
end

---@param self xlua.Profiler
---@param name string
---@return xlua.Event
local function eventOf(self, name)
   return self.events[name] or error(('Profiler: %s was never started'):format(tostring(name)), 3)
end

---Starts a stopwatch from zero.
---@param name string
---@param fps? 'fps' show how many times a second the event could happen
function Profiler:start(name, fps)
   local event = self.events[name]
   if not event then
      event = { name = name, real = 0, cpu = 0 }
      self.events[name], self.list[#self.list + 1] = event, event
   end
   event.fps = event.fps or fps == 'fps'
   event.real, event.cpu = system.steadyTime(), os.clock()
   if self.verbose then io.write('<', name, '>') end
end

---Sets the colour in which `displayAll` draws an event.
---@param name string
---@param color string
function Profiler:setColor(name, color) eventOf(self, name).color = color end

---The processor time used since `start`, in seconds.
---@param name string
---@param divider? number
---@return number
function Profiler:cpu(name, divider)
   local event = eventOf(self, name)
   event.cpud = (os.clock() - event.cpu) / (divider or 1)
   return event.cpud
end

---The time that has passed since `start`, in seconds.
---@param name string
---@param divider? number
---@return number
function Profiler:real(name, divider)
   local event = eventOf(self, name)
   event.reald = (system.steadyTime() - event.real) / (divider or 1)
   return event.reald
end

---Takes both readings.
---@param name string
---@param divider? number
---@return number real
---@return number cpu
function Profiler:lap(name, divider)
   if self.verbose then io.write('\r') end
   return self:real(name, divider), self:cpu(name, divider)
end

---The last readings of an event, as a line.
---@param name string
---@return string
function Profiler:format(name)
   local event = eventOf(self, name)
   local line = ('$ real | cpu: %f | %f <%s>'):format(event.reald or -1, event.cpud or -1, name)
   return event.fps and event.reald and ('%s = %f fps'):format(line, 1 / event.reald) or line
end

---Prints the time of one event.
---@param name string
function Profiler:print(name)
   if not self.off then print(self:format(name)) end
end

---The last readings of all events.
---@return string
function Profiler:formatAll()
   local lines = { '$ profiler report:' }
   for i, event in ipairs(self.list) do
      lines[i + 1] = self:format(event.name)
   end
   return table.concat(lines, '\n')
end

---Prints the times of all events.
function Profiler:printAll()
   if not self.off then print(self:formatAll()) end
end

---Draws the readings with a painter that has the methods of qtwidget's windows.
---@param options { painter: any, win: any, x: number?, y: number?, zoom: number?, font: number? }
function Profiler:displayAll(options)
   local painter, zoom = options.painter or options.win, options.zoom or 1
   if self.off or not painter then return end
   local x, y, size = options.x or 0, options.y or 0, options.font or (24 * zoom)
   painter:setfontsize(size)
   for i, event in ipairs(self.list) do
      painter:setcolor(event.color or 'black')
      painter:moveto(x, y + (i - 1) * size * 1.5)
      painter:show(self:format(event.name))
   end
end

return Profiler
