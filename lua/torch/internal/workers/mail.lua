---Values into and out of TH's queues.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local unpackMessage = require 'torch.internal.travel.unpack'

local C = TH.C
local Message, Storages = ffi.typeof('THMessage'), ffi.typeof('THStorage *[?]')

local mail = {}

mail.pack = require 'torch.internal.travel.pack'

---@param queue any a THQueue *
---@param recipient integer
---@param tag integer
---@param parcel torch.internal.Parcel
function mail.post(queue, recipient, tag, parcel)
   local count = #parcel.storages
   parcel.pointers = Storages(count)
   for i, storage in ipairs(parcel.storages) do
      parcel.pointers[i - 1] = handles.pointer(storage)
   end
   local message = Message(recipient, tag, parcel.bytes, parcel.length, parcel.pointers, count)
   TH.check(C.TH_postMessage(queue, message))
end

---@param queue any a THQueue *
---@param recipient integer
---@param seconds number
---@return any message a THMessage *, or nil if none came in time or the thread has been stopped
function mail.take(queue, recipient, seconds)
   local message = C.TH_takeMessage(queue, recipient, seconds)
   return message ~= nil and ffi.gc(message, C.TH_freeMessage) or nil
end

---Frees a message without waiting for the collector.
---@param message any a THMessage *
---@param ... any
---@return any ... the other arguments
function mail.discard(message, ...)
   C.TH_freeMessage(ffi.gc(message, nil))
   return ...
end

---The values in a message, which is then gone.
---@param message any a THMessage *
---@return any ...
function mail.open(message) return mail.discard(message, unpackMessage(message)) end

return mail
