---`loadcaffe.C`: the four functions of the original's C library. Many programs carry a copy of
---`loadcaffe.load` that calls them, as neural-style did in its `loadcaffe_wrapper.lua`.
local TH = require 'torch.internal.TH'
local blobs = require 'loadcaffe.blobs'
local ffi = require 'ffi'
local files = require 'loadcaffe.files'
local output = require 'torch.io.output'
local torch7 = require 'torch.internal.torch7'

local C = {}

-- Those programs make a handle with ffi.new('void*[1]'), and give up unless `handle[1]` changes.
-- That is past its end, where LuaJIT's allocator has its own records, so such an array gets room.
local new = ffi.new
---@diagnostic disable-next-line: duplicate-set-field
ffi.new = function(ctype, ...) -- luacheck: ignore 122
   return new(rawequal(ctype, 'void*[1]') and 'void*[2]' or ctype, ...)
end

---What each handle has open. A key is not kept alive.
local opened = setmetatable({}, { __mode = 'k' })

local function modelOf(handle)
   return opened[handle] or TH.raise('loadcaffe: the handle is not from loadBinary')
end

---Opens a model.
---@param handle ffi.cdata* from `ffi.new('void*[1]')`
---@param prototxt string
---@param caffemodel string
function C.loadBinary(handle, prototxt, caffemodel)
   if not ffi.istype('void*[2]', handle) then
      TH.raise("loadcaffe: make the handle with ffi.new('void*[1]'), after reading loadcaffe.C")
   end
   opened[handle] =
      { prototxt = prototxt, caffemodel = caffemodel, weights = files.weights(caffemodel) }
   handle[1] = ffi.cast('char *', handle[1]) + 1
end

---Programs delete the second and the fourth line, which used to require CUDA.
local SCRIPT = [[
-- Written by loadcaffe.C.convertProtoToLua, for the program that called it.
--
-- The list of modules is in that program's memory.
--
return require('loadcaffe.C').takeModules()
]]

local modules

---Builds the modules, and writes a script that returns them as a list of `{name, module}`. The
---script is always the same: nothing from the model's files is in it.
---@param handle ffi.cdata*
---@param path string
---@param backend string
function C.convertProtoToLua(handle, path, backend)
   local model = modelOf(handle)
   local network = require('loadcaffe').load(model.prototxt, model.caffemodel, backend)
   modules = {}
   for i, module in ipairs(network.modules) do
      modules[i] = { module.name, module }
   end
   output.replace(path, SCRIPT, 'convertProtoToLua')
end

---For that script.
---@return table[]
function C.takeModules()
   local taken = modules or TH.raise('loadcaffe: this script runs once after convertProtoToLua')
   modules = nil
   return taken
end

---The tensor that a `cdata` points to.
local function tensorAt(pointer)
   if not ffi.istype('THFloatTensor *', pointer) then
      TH.raise("loadcaffe: loadModule takes a FloatTensor's cdata()")
   end
   return torch.pushudata(torch7.C.TH7_retain(pointer), 'torch.FloatTensor')
end

---Copies a layer's blobs into two tensors, which are resized.
---@param handle ffi.cdata*
---@param name string the layer's
---@param weight ffi.cdata* from `Tensor:cdata`
---@param bias ffi.cdata* likewise
function C.loadModule(handle, name, weight, bias)
   local stored = modelOf(handle).weights[name]
   if not stored then TH.raise("loadcaffe: the caffemodel has no weights for '%s'", name) end
   for i, target in ipairs { weight, stored[2] and bias } do
      local sizes, elements = blobs.contents(stored[i])
      tensorAt(target):resize(i == 1 and torch.LongStorage(sizes) or elements:size()):copy(elements)
   end
end

---Closes a model.
---@param handle ffi.cdata*
function C.destroyBinary(handle) opened[handle] = nil end

return C
