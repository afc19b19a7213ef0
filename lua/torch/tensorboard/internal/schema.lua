---The messages and the fields of TensorBoard's event files that are written here. A field that is
---set to its default has to be written, or a loss of 0 would be lost, so the syntax is proto2.
return [[
syntax = "proto2";
package tensorboard;

message Event {
  optional double wall_time = 1;
  optional int64 step = 2;
  optional string file_version = 3;
  optional Summary summary = 5;
  optional SessionLog session_log = 7;
}

message SessionLog {
  enum Status { UNSPECIFIED = 0; START = 1; }
  optional Status status = 1;
}

message Summary { repeated Value value = 1; }

message Value {
  optional string tag = 1;
  optional float simple_value = 2;
  optional Image image = 4;
  optional Histogram histo = 5;
  optional Tensor tensor = 8;
  optional Metadata metadata = 9;
}

message Metadata { optional Plugin plugin_data = 1; }
message Plugin { optional string plugin_name = 1; }

message Image {
  optional int32 height = 1;
  optional int32 width = 2;
  optional int32 colorspace = 3;
  optional bytes encoded_image_string = 4;
}

message Histogram {
  optional double min = 1;
  optional double max = 2;
  optional double num = 3;
  optional double sum = 4;
  optional double sum_squares = 5;
  repeated double bucket_limit = 6 [packed = true];
  repeated double bucket = 7 [packed = true];
}

message Tensor {
  enum Type { DT_INVALID = 0; DT_FLOAT = 1; DT_DOUBLE = 2; DT_STRING = 7; }
  optional Type dtype = 1;
  optional Shape tensor_shape = 2;
  repeated float float_val = 5 [packed = true];
  repeated double double_val = 6 [packed = true];
  repeated bytes string_val = 8;
}

message Shape { repeated Dimension dim = 2; }
message Dimension { optional int64 size = 1; }
]]
