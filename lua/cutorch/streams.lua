---Streams and events. A thread's streams have numbers, which mean the same on every device: 0 is
---the default stream, and 1 onwards are those that it has reserved.
local TH = require 'torch.internal.TH'
local THC = require 'cutorch.internal.THC'
local arguments = require 'torch.internal.arguments'
local devices = require 'cutorch.internal.devices'
local ffi = require 'ffi'

---@class cutorch
local cutorch = require 'cutorch.internal.package'
local option = require 'torch.internal.options'

---For each number from 1, its THCStream on each device.
local reserved = {}

local current = 0

---A new stream or event, which is freed with its last reference.
local function owned(kind, device, flag)
   local object = THC['THC_new' .. kind](device, flag)
   TH.check(object ~= nil)
   return type(object) == 'cdata' and ffi.gc(object, THC['THC_free' .. kind]) or object
end

local function streamOf(device, number, name)
   number = arguments.integer(number, name)
   if number < 0 or number > #reserved then
      TH.raise('%s: there is no stream %d; reserveStreams has made %d', name, number, #reserved)
   end
   return number > 0 and reserved[number][device] or nil
end

local MOST_RESERVED = 1024

---Sees that there are at least `count` streams on every device, besides the default one.
---@param count integer
---@param nonBlocking? boolean whether the new ones run beside the default stream, not in turns
function cutorch.reserveStreams(count, nonBlocking)
   if arguments.integer(count, 'reserveStreams') > MOST_RESERVED then
      TH.raise('reserveStreams: there can be up to %d streams, not %.0f', MOST_RESERVED, count)
   end
   for number = #reserved + 1, count do
      local streams = {}
      for device = 1, devices.count do
         streams[device] = owned('Stream', device, not not nonBlocking)
      end
      reserved[number] = streams
   end
end

---The number of reserved streams.
---@return integer
function cutorch.getNumStreams() return #reserved end

---Chooses the stream on which this thread queues work, on every device.
---@param stream integer
function cutorch.setStream(stream)
   for device = 1, devices.count do
      TH.check(THC.THC_setStream(device, streamOf(device, stream, 'setStream')))
   end
   current = arguments.integer(stream, 'setStream')
end

---The same as `cutorch.setStream(0)`.
function cutorch.setDefaultStream() cutorch.setStream(0) end

---The number of this thread's current stream.
---@return integer
function cutorch.getStream() return current end

---Waits for the work on one stream of the current device.
---@param stream integer
function cutorch.streamSynchronize(stream)
   local device = THC.THC_device()
   TH.check(THC.THC_synchronizeStream(device, streamOf(device, stream, 'streamSynchronize')))
end

local function checkTable(value, name)
   if type(value) == 'table' then return value end
   TH.raise('%s: expected a table of streams, got %s', name, arguments.describe(value))
end

---Calls `visit(device, stream, ...)` for each in a table of lists of streams by device.
local function forEach(streams, name, visit, ...)
   for device, list in pairs(checkTable(streams, name)) do
      for _, number in ipairs(checkTable(list, name)) do
         local checked = devices.check(device, name)
         visit(checked, streamOf(checked, number, name), ...)
      end
   end
end

local function waitFor(device, stream, streams, name)
   forEach(streams, name, function(...) TH.check(THC.THC_streamWait(device, stream, ...)) end)
end

---Makes later work on a stream wait for what is queued on others. The host goes on.
---@param device integer
---@param stream integer
---@param others table<integer, integer[]> lists of streams, by device
function cutorch.streamWaitForMultiDevice(device, stream, others)
   local name = 'streamWaitFor'
   device = devices.check(device, name)
   waitFor(device, streamOf(device, stream, name), others, name)
end

---The same within the current device.
---@param stream integer
---@param others integer[]
function cutorch.streamWaitFor(stream, others)
   local device = THC.THC_device()
   cutorch.streamWaitForMultiDevice(device, stream, { [device] = others or false })
end

---Makes later work on each of the streams wait for what is queued on all. The host goes on.
---@param streams table<integer, integer[]> lists of streams, by device
function cutorch.streamBarrierMultiDevice(streams)
   forEach(streams, 'streamBarrier', waitFor, streams, 'streamBarrier')
end

---The same within the current device.
---@param streams integer[]
function cutorch.streamBarrier(streams)
   cutorch.streamBarrierMultiDevice { [THC.THC_device()] = streams or false }
end

---A mark in the work of the current device, set at the present end of its current stream.
---@class cutorch.Event
---@overload fun(options?: { enableTiming?: boolean }): cutorch.Event
local Event = torch.class('cutorch.Event', cutorch)

---The THCEvent of each event, out of the reach of programs and of files.
local marks = setmetatable({}, { __mode = 'k' })

local function markOf(event, name)
   return marks[event]
      or TH.raise('%s: expected a cutorch.Event, got %s', name, arguments.describe(event))
end

local EVENT_OPTIONS = { enableTiming = true }

---@param options? { enableTiming?: boolean } whether `elapsedTime` may be asked
function Event:__init(options)
   self.enableTiming = not not option.known(options, EVENT_OPTIONS, 'Event').enableTiming
   marks[self] = owned('Event', THC.THC_device(), self.enableTiming)
   self:record()
end

---Moves the mark to the present end of the current stream.
function Event:record() TH.check(THC.THC_recordEvent(markOf(self, 'record'))) end

---Makes later work on the current stream wait for the mark. The host goes on.
function Event:waitOn() TH.check(THC.THC_waitForEvent(THC.THC_device(), markOf(self, 'waitOn'))) end

---Waits for the work before the mark.
function Event:synchronize() TH.check(THC.THC_synchronizeEvent(markOf(self, 'synchronize'))) end

---Whether the work before the mark is done.
---@return boolean
function Event:query() return TH.call(THC.THC_eventDone, markOf(self, 'query')) end

---The milliseconds from this mark to a later one, after waiting for both.
---@param later cutorch.Event
---@return number
function Event:elapsedTime(later)
   local start, finish = markOf(self, 'elapsedTime'), markOf(later, 'elapsedTime')
   if not (self.enableTiming and later.enableTiming) then
      TH.raise('elapsedTime: both events must be made with enableTiming')
   end
   return 1000 * TH.call(THC.THC_elapsed, start, finish)
end
