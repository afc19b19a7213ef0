---ONNX's files: the parts of their protobuf messages that matter here, and their element types.
local C = require('torch.internal.TH').C

local format = {}

-- Texts are bytes, because libprotobuf may print a complaint about a string that is not UTF-8.
format.SCHEMA = [[
   syntax = "proto2";
   package onnx;
   message Model {
      optional int64 ir_version = 1; optional bytes producer_name = 2; optional Graph graph = 7;
      repeated Opset opset_import = 8; repeated Function functions = 25;
   }
   message Opset { optional bytes domain = 1; optional int64 version = 2; }
   message Function {
      optional bytes name = 1; repeated bytes input = 4; repeated bytes output = 5;
      repeated Node node = 7; repeated Opset opset_import = 9; optional bytes domain = 10;
      repeated Attribute attribute_proto = 11; optional bytes overload = 13;
   }
   message Graph {
      repeated Node node = 1; optional bytes name = 2; repeated Tensor initializer = 5;
      repeated Value input = 11; repeated Value output = 12;
      repeated bytes sparse_initializer = 15;
   }
   message Node {
      repeated bytes input = 1; repeated bytes output = 2; optional bytes name = 3;
      optional bytes op_type = 4; repeated Attribute attribute = 5; optional bytes domain = 7;
      optional bytes overload = 8;
   }
   message Attribute {
      optional bytes name = 1; optional float f = 2; optional int64 i = 3; optional bytes s = 4;
      optional Tensor t = 5; optional Graph g = 6; repeated float floats = 7;
      repeated int64 ints = 8 [packed = true]; repeated bytes strings = 9;
      optional int32 type = 20; optional bytes ref_attr_name = 21;
   }
   message Tensor {
      repeated int64 dims = 1; optional int32 data_type = 2; optional bytes segment = 3;
      repeated float float_data = 4 [packed = true]; repeated int32 int32_data = 5 [packed = true];
      repeated int64 int64_data = 7 [packed = true]; optional bytes name = 8;
      optional bytes raw_data = 9; repeated double double_data = 10 [packed = true];
      repeated Entry external_data = 13; optional int32 data_location = 14;
   }
   message Entry { optional bytes key = 1; optional bytes value = 2; }
   message Value { optional bytes name = 1; optional Type type = 2; }
   message Type {
      optional TensorType tensor_type = 1; optional Holder sequence_type = 4;
      optional Holder optional_type = 9;
   }
   message Holder { optional Type elem_type = 1; }
   message TensorType { optional int32 elem_type = 1; optional Shape shape = 2; }
   message Shape { repeated Dimension dim = 1; }
   message Dimension { optional int64 dim_value = 1; optional bytes dim_param = 2; }
]]

---The `type` of an attribute, by the field that has its value.
format.ATTRIBUTE_TYPES = { f = 1, i = 2, s = 3, t = 4, g = 5, floats = 6, ints = 7, strings = 8 }

---The `data_location` of a tensor whose elements are in another file.
format.EXTERNAL = 1

---@class nn.onnx.ElementType
---@field name string
---@field number integer
---@field dtype? integer that of the tensors that hold it, if any do

local DTYPES = {
   float = C.TH_FLOAT,
   uint8 = C.TH_BYTE,
   int8 = C.TH_CHAR,
   int16 = C.TH_SHORT,
   int32 = C.TH_INT,
   int64 = C.TH_LONG,
   bool = C.TH_BYTE,
   float16 = C.TH_HALF,
   double = C.TH_DOUBLE,
   bfloat16 = C.TH_BFLOAT16,
}

local NAMES = [[
   float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 complex64
   complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1
   float8e8m0 uint2 int2
]]

---The element types, by their numbers and by their names.
---@type table<integer|string, nn.onnx.ElementType>
format.TYPES = {}

---The name of the type that each dtype is written as.
---@type table<integer, string>
format.NAME_OF = {}

for name in NAMES:gmatch('%S+') do
   local each = { name = name, number = #format.TYPES + 1, dtype = DTYPES[name] }
   format.TYPES[each.number], format.TYPES[name] = each, each
   if each.dtype and name ~= 'bool' then format.NAME_OF[each.dtype] = name end
end

return format
