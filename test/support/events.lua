-- The events in a folder of TensorBoard's, in its order. The list also has `steps`, those of each
-- tag that no later run has purged.
local SCHEMA = require 'torch.tensorboard.internal.schema'
local ffi = require 'ffi'
local protobind = require 'protobind'
local tablex = require 'pl.tablex'
local utils = require 'pl.utils'

local function readInto(events, path)
   local bytes, at, scratch = utils.readfile(path, true), 0, os.tmpname()
   while at < #bytes do
      local length = tonumber(ffi.cast('const uint64_t *', bytes:sub(at + 1, at + 8))[0])
      utils.writefile(scratch, bytes:sub(at + 13, at + 12 + length), true)
      table.insert(events, (assert(protobind.parseFile(SCHEMA, 'tensorboard.Event', scratch))))
      at = at + length + 16
   end
   os.remove(scratch)
   assert(at == #bytes, path .. ' ends in part of a record')
end

return function(folder)
   local events, steps, files = {}, {}, require('pl.dir').getfiles(folder, '*tfevents*')
   table.sort(files)
   for _, path in ipairs(files) do
      readInto(events, path)
   end
   for _, event in ipairs(events) do
      for tag, list in pairs(event.session_log.status == 'START' and steps or {}) do
         steps[tag] = tablex.filter(list, function(step) return step < event.step end)
      end
      for _, value in ipairs(event.summary.value) do
         steps[value.tag] = steps[value.tag] or {}
         table.insert(steps[value.tag], event.step)
      end
   end
   events.steps = steps
   return events
end
