---The weights of a model's files, which are read one piece at a time, so that loading needs little
---more memory than the model will.
local TH = require 'torch.internal.TH'
local hub = require 'torch.hub'
local names = require 'transformers.internal.names'

---@class transformers.Checkpoint
---@field name string
---@field entries table<string, torch.safetensors.Entry> by the names that the model has for them
local Checkpoint = {}
Checkpoint.__index = Checkpoint

---TensorFlow's names, which the oldest files have.
local RENAMED = { gamma = 'weight', beta = 'bias' }

---@param name string
---@param revision? string
---@param prefix string that of the body
---@return transformers.Checkpoint
function Checkpoint.open(name, revision, prefix)
   local found, hasPrefix = hub.weights(name, { revision = revision, lazy = true }), false
   for key in pairs(found) do
      hasPrefix = hasPrefix or key:sub(1, #prefix + 1) == prefix .. '.'
   end
   local entries = {}
   for key, entry in pairs(found) do
      local isOutside = hasPrefix or key:find('^lm_head%.')
      entries[(isOutside and key or prefix .. '.' .. key):gsub('%a+$', RENAMED)] = entry
   end
   return setmetatable({ name = name, entries = entries }, Checkpoint)
end

function Checkpoint:close()
   for _, entry in pairs(self.entries) do
      entry:close()
   end
end

---@param message string a format
---@param ... any
function Checkpoint:refuse(message, ...) TH.raise('%s: %s', self.name, message:format(...)) end

local PRECISIONS = { F32 = 'float', F64 = 'double', BF16 = 'bfloat16', F16 = 'half' }

---The precision of the largest tensor, as `weights` names it.
---@return string
function Checkpoint:precision()
   local largest = { count = 0, code = 'F32', name = '' }
   for _, entry in pairs(self.entries) do
      local isLarger = entry.count > largest.count
         or entry.count == largest.count and entry.name < largest.name
      if isLarger and PRECISIONS[entry.code] then largest = entry end
   end
   return PRECISIONS[largest.code]
end

---@private
---@param entry torch.safetensors.Entry
---@param slot transformers.Slot
function Checkpoint:check(entry, slot)
   local has, wanted = table.concat(entry.shape, 'x'), table.concat(slot.sizes, 'x')
   if has ~= wanted then
      self:refuse('%s is %s, but config.json makes it %s', entry.name, has, wanted)
   elseif not PRECISIONS[entry.code] then
      self:refuse('%s has the type %s, which is not supported for weights', entry.name, entry.code)
   end
end

---Finds the entry of each slot. Tied ones need only one, and come apart if two differ.
---@param slots transformers.Slot[]
function Checkpoint:supply(slots)
   for _, slot in ipairs(slots) do
      local entry, tie = self.entries[slot.key], slot.tie
      if entry then self:check(entry, slot) end
      if tie then tie.entry = tie.entry or entry end
      if tie and entry and not Checkpoint.areEqual(entry, tie.entry) then slot.tie = nil end
      slot.entry = entry
   end
   local missing = {}
   for _, slot in ipairs(slots) do
      if not (slot.entry or slot.tie) then table.insert(missing, slot.key) end
   end
   if missing[1] then self:refuse('its weights lack %s', names.some(missing)) end
end

---Refuses weights of the body that no layer has read, since the model would be another.
---@param model transformers.Model
---@param family transformers.Family
---@param slots transformers.Slot[]
function Checkpoint:checkAllRead(model, family, slots)
   local read, unread = {}, {}
   for _, slot in ipairs(slots) do
      read[slot.key] = true
   end
   for key, entry in pairs(self.entries) do
      local isSpare = read[key] or not names.inBody(model, key) or key:find('.pooler.', 1, true)
      for _, ending in ipairs(family.derived) do
         isSpare = isSpare or names.endsWith(key, ending)
      end
      unread[#unread + 1] = not isSpare and entry.name or nil
   end
   if unread[1] then self:refuse('config.json has no place for %s', names.some(unread)) end
end

local PIECE_ELEMENTS = 2 ^ 18

---Calls `use(piece, first)` on a matrix some rows at a time, always a multiple of `rows`.
---@param entry torch.safetensors.Entry
---@param rows integer
---@param use fun(piece: torch.Tensor, first: integer)
function Checkpoint.inPieces(entry, rows, use)
   local total = entry.shape[1]
   local step = math.ceil(PIECE_ELEMENTS / (entry.count / total * rows)) * rows
   for first = 1, total, step do
      local piece = entry:read(first, math.min(step, total - first + 1))
      use(piece, first)
      piece:storage():resize(0)
   end
end

---Whether two entries of one shape hold the same numbers.
---@param a torch.safetensors.Entry
---@param b torch.safetensors.Entry
---@return boolean
function Checkpoint.areEqual(a, b)
   local areEqual = true
   Checkpoint.inPieces(
      a,
      1,
      function(piece, first)
         areEqual = areEqual and piece:equal(b:read(first, piece:size(1)):typeAs(piece))
      end
   )
   return areEqual
end

return Checkpoint
