---A graph takes and gives flat lists of tensors, and Lua functions take and give any values.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local tree = require 'torch.internal.tree'

local kindOf = handles.kindOf

local packing = {}

---Values with their tensors taken out. It can be written as JSON if the rest are plain.
---@class nn.graph.Skeleton
---@field tensor? integer its place in the list
---@field keys? nn.graph.Skeleton[] those of a table, in a fixed order
---@field items? nn.graph.Skeleton[]
---@field number? string with all its digits
---@field value? any or the metatable of a table
---@field text? string what tells the value from others, where its address does not

---A text that is the same for two storages if their types and elements are.
---@param storage torch.Storage
---@return string
function packing.contents(storage)
   local parts = { torch.type(storage) }
   for i = 1, #storage do
      parts[i + 1] = ('%.17g'):format(storage[i])
   end
   return table.concat(parts, ' ')
end

local EXTENT_BYTES = ffi.sizeof('int64_t')

local function placementOf(x)
   local layouts = require 'torch.distributed.internal.layouts'
   local placement, mesh, list = layouts.placementOf(x), layouts.of(x)
   return ('|%d %d %d %s'):format(
      placement.mesh,
      assert(mesh).mask,
      placement.parameter,
      layouts.show(list)
   )
end

---A text that is the same for two tensors if their types, devices, sizes, strides and layouts
---over the ranks are.
---@param x torch.Tensor
---@param shape? any a THShape that stands for the sizes and the strides
---@return string
function packing.layout(x, shape)
   local header = handles.header(x)
   local bytes = header.dim * EXTENT_BYTES
   return ('%d@%d[%d]'):format(header.dtype, header.device, header.dim)
      .. ffi.string(shape and shape.size or header.size, bytes)
      .. ((shape or TH.C.TH_isContiguous(x)) and '' or '/' .. ffi.string(header.stride, bytes))
      .. (TH.C.TH_isGlobal(x) and placementOf(x) or '')
end

---Whether a value is a tensor whose memory the capture in progress has used.
---@param value any
---@return boolean
function packing.isCaptured(value)
   return kindOf(value) == 'tensor' and TH.C.TH_isCaptured(TH.scope, value)
end

local function leaf(value)
   if kindOf(value) == 'storage' then return { value = value, text = packing.contents(value) } end
   if type(value) == 'cdata' then return { value = value, text = tostring(value) } end
   return type(value) == 'number' and { number = ('%.17g'):format(value) } or { value = value }
end

local function strip(value, tensors, depth)
   if kindOf(value) == 'tensor' then
      tensors[#tensors + 1] = value
      return { tensor = #tensors }
   end
   if not tree.isBranch(value) then return leaf(value) end
   local keys, items = tree.keys(value), {}
   for i, key in ipairs(keys) do
      keys[i], items[i] = leaf(key), strip(value[key], tensors, tree.deeper(depth))
   end
   return { keys = keys, items = items, value = getmetatable(value) }
end

---The skeletons of so many tensors in a row, which most calls take and give.
---@type table<integer, nn.graph.Skeleton>
local rows = {}

---The form of each of those.
---@type table<nn.graph.Skeleton, string>
local formOfRow = {}

---@param ... any
---@return torch.Tensor[] tensors
---@return nn.graph.Skeleton
function packing.flatten(...)
   local values, count, tensors = { ... }, select('#', ...), {}
   local isRow = true
   for i = 1, count do
      isRow = isRow and kindOf(values[i]) == 'tensor'
   end
   if isRow and rows[count] then return values, rows[count] end
   local skeleton = strip(table.pack(...), tensors, 0)
   if isRow then
      formOfRow[skeleton], rows[count] = packing.form(skeleton), skeleton
   end
   return tensors, skeleton
end

---The skeleton of one value, whose tensors join a list.
---@param tensors torch.Tensor[]
---@param value any
---@return nn.graph.Skeleton
function packing.flattenInto(tensors, value) return strip({ value, n = 1 }, tensors, 0) end

local function fill(skeleton, tensors)
   if skeleton.tensor then return tensors[skeleton.tensor] end
   if skeleton.number then return tonumber(skeleton.number) end
   if not skeleton.keys then return skeleton.value end
   local value = {}
   for i, key in ipairs(skeleton.keys) do
      value[fill(key)] = fill(skeleton.items[i], tensors)
   end
   return setmetatable(value, skeleton.value)
end

---The values that were flattened, with other tensors.
---@param skeleton nn.graph.Skeleton
---@param tensors torch.Tensor[]
---@return any ...
function packing.restore(skeleton, tensors)
   if formOfRow[skeleton] then return unpack(tensors, 1, #skeleton.keys - 1) end
   local values = fill(skeleton, tensors) --[[@as table]]
   return unpack(values, 1, values.n)
end

local PLAIN = { ['nil'] = true, boolean = true, string = true }

---A text that is the same for two skeletons if they restore alike, while both are alive.
---@param skeleton nn.graph.Skeleton
---@return string text
---@return boolean plain whether it has only tensors, tables, numbers, strings and truth values
function packing.form(skeleton)
   if formOfRow[skeleton] then return formOfRow[skeleton], true end
   local value = skeleton.value
   if not skeleton.keys then
      local text = skeleton.tensor and 'T' or skeleton.number or skeleton.text
      local format = type(value) == 'string' and '%q' or PLAIN[type(value)] and '%s' or '%p'
      return text or format:format(value), PLAIN[type(value)] or false
   end
   local parts, plain = { [0] = value and ('%p'):format(value) or '' }, value == nil
   for i, key in ipairs(skeleton.keys) do
      local name, plainName = packing.form(key)
      local item, plainItem = packing.form(skeleton.items[i])
      parts[i], plain = name .. '=' .. item, plain and plainName and plainItem
   end
   return parts[0] .. '{' .. table.concat(parts, ',') .. '}', plain
end

return packing
