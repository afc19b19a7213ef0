---Filling, copying and converting tensors.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

local C, scope, tensor, apply = TH.C, TH.scope, arguments.tensor, handles.apply

---@class torch.Tensor
local Tensor = handles.Tensor

---Sets every element to `value`.
---```lua
---print(torch.Tensor(3):fill(7)) --> {7, 7, 7}
---```
---@param value number
---@return torch.Tensor self
function Tensor:fill(value)
   TH.call(C.TH_fill, scope, tensor(self, 'fill'), arguments.number(value, 'fill'))
   return self
end

---Sets every element to 0.
---@return torch.Tensor self
function Tensor:zero()
   TH.call(C.TH_fill, scope, tensor(self, 'zero'), 0)
   return self
end

torch.fill, torch.zero = Tensor.fill, Tensor.zero

---Copies and converts the elements of `source`, which has equally many or expands to this shape.
---```lua
---print(torch.IntTensor(2):copy(torch.Tensor { 1.5, 2.5 })) --> {1, 2}
---```
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:copy(source)
   TH.call(C.TH_copy, scope, tensor(self, 'copy'), tensor(source, 'copy'))
   return self
end

---A contiguous copy.
---```lua
---local x = torch.ones(2)
---x:clone():zero()
---print(x) --> {1, 1}
---```
---@return torch.Tensor
function Tensor:clone() return apply(C.TH_clone, tensor(self, 'clone')) end

---The tensor itself if it is contiguous, or else a contiguous copy.
---@return torch.Tensor
function Tensor:contiguous()
   return C.TH_isContiguous(tensor(self, 'contiguous')) and self or apply(C.TH_clone, self)
end

---For `apply`. The elements travel between devices in the smaller of the two types.
local function castAndMove(s, x, dtype, device)
   if C.TH_dtypeSize(dtype) < C.TH_dtypeSize(handles.header(x).dtype) then
      return C.TH_toDevice(s, C.TH_cast(s, x, dtype), device)
   end
   return C.TH_cast(s, C.TH_toDevice(s, x, device), dtype)
end

---@param each torch.internal.Type
---@param device? integer by default x's if that can have the type, and else the type's own
---@return torch.Tensor
local function convert(x, each, device)
   if getmetatable(tensor(x, 'type')) == each.Tensor then return x end
   local from, to = handles.header(x).device, device or each.device()
   if not device and from ~= C.TH_CPU and to ~= C.TH_CPU then to = from end
   return apply(castAndMove, x, each.dtype, to)
end

---The tensor as the named type: itself if it has that type, or else a converted copy. With no name,
---the name of its type.
---@param name string such as 'torch.FloatTensor'
---@return torch.Tensor
---@overload fun(self: torch.Tensor): string
function Tensor:type(name)
   if name == nil then
      return torch.typename(self) --[[@as any]]
   end
   local each = handles.typeNamed[name]
   if not each then
      local hint = tostring(name):find('^torch%.Cuda') and "; require 'cutorch' first" or ''
      TH.raise('type: %s is not a tensor type%s', arguments.describe(name), hint)
   end
   return convert(self, each)
end

---The tensor as the type of `other`.
---@param other torch.Tensor
---@return torch.Tensor
function Tensor:typeAs(other)
   local _, device = handles.destination(tensor(other, 'typeAs'))
   return convert(self, handles.typeOf(handles.header(other)), device)
end

---The tensor as the default type.
---@return torch.Tensor
function Tensor:real() return convert(self, handles.default) end

---A tensor that has the type already is returned as it is, and any other is copied.
---```lua
---print(torch.ones(2):float():type()) --> torch.FloatTensor
---```
---@function torch.Tensor:byte() The tensor as a `torch.ByteTensor`.
---@function torch.Tensor:char() The tensor as a `torch.CharTensor`.
---@function torch.Tensor:short() The tensor as a `torch.ShortTensor`.
---@function torch.Tensor:int() The tensor as a `torch.IntTensor`.
---@function torch.Tensor:long() The tensor as a `torch.LongTensor`.
---@function torch.Tensor:float() The tensor as a `torch.FloatTensor`.
---@function torch.Tensor:double() The tensor as a `torch.DoubleTensor`.
---@function torch.Tensor:half() The tensor as a `torch.HalfTensor`.
---@function torch.Tensor:bfloat16() The tensor as a `torch.BFloat16Tensor`.
handles.forEachType(function(each)
   Tensor[each.name:gsub('^%u+', string.lower)] = function(self) return convert(self, each) end
end)

---The value of a tensor of one element.
---@return number
function Tensor:item() return TH.call(C.TH_item, tensor(self, 'item')) end
