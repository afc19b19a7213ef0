---PyTorch's types of element, by the names of their dtypes and of their storages' classes.
local encodings = require 'torch.io.encodings'

---@class torch.pytorch.Type
---@field name string such as 'torch.float32'
---@field width integer in bytes
---@field code? string ours, if a tensor can hold it

local types = {}

---@type table<string, torch.pytorch.Type>
types.ofDtype = {}

---@type table<string, torch.pytorch.Type>
types.ofStorage = {}

---The classes of tensors, which the first releases name in their files.
---@type table<string, torch.pytorch.Type>
types.ofTensor = {}

-- Each has its name, our code or else its width, and the start of its classes' names if it has any.
local LIST = [[
   float64:F64:Double float32:F32:Float float16:F16:Half bfloat16:BF16:BFloat16 bool:BOOL:Bool
   int64:I64:Long int32:I32:Int int16:I16:Short int8:I8:Char uint8:U8:Byte
   uint16:U16 uint32:U32 uint64:U64
   float8_e4m3fn:F8_E4M3 float8_e4m3fnuz:F8_E4M3FNUZ float8_e5m2:F8_E5M2
   float8_e5m2fnuz:F8_E5M2FNUZ float8_e8m0fnu:F8_E8M0
   complex32:4 complex64:8:ComplexFloat complex128:16:ComplexDouble float4_e2m1fn_x2:1
   qint8:1:QInt8 qint32:4:QInt32 quint8:1:QUInt8 quint4x2:1:QUInt4x2 quint2x4:1:QUInt2x4
   bits8:1 bits16:2 bits1x8:1 bits2x4:1 bits4x2:1
]]

for name, code, class in LIST:gmatch('([%w_]+):([%w_]+):?(%w*)') do
   local width = tonumber(code)
   local each = { name = 'torch.' .. name, width = width or encodings.bitsOf(code) / 8 }
   each.code = not width and code or nil
   types.ofDtype[each.name] = each
   for _, module in ipairs(class ~= '' and { 'torch.', 'torch.cuda.' } or {}) do
      types.ofStorage[module .. class .. 'Storage'] = each
      types.ofTensor[module .. class .. 'Tensor'] = each
   end
end

---That of a storage whose tensors each say what its bytes are.
---@type torch.pytorch.Type
types.UNTYPED = { name = 'torch.uint8', width = 1, code = 'U8' }
types.ofStorage['torch.storage.UntypedStorage'] = types.UNTYPED

return types
