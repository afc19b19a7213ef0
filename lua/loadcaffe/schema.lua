---The fields of Caffe's files that bear on a trained network's results. Those that are reserved do
---not: they concern training, the reading of data, or layers that are refused by their type.

---The settings of layers: the type, the field's name, and its number in the new and the old format.
local SETTINGS = {
   { 'Concat', 'concat_param', 104, 9 },
   { 'Convolution', 'convolution_param', 106, 10 },
   { 'Dropout', 'dropout_param', 108, 12 },
   { 'Eltwise', 'eltwise_param', 110, 24 },
   { 'InnerProduct', 'inner_product_param', 117, 17 },
   { 'LRN', 'lrn_param', 118, 18 },
   { 'Pooling', 'pooling_param', 121, 19 },
   { 'Power', 'power_param', 122, 21 },
   { 'ReLU', 'relu_param', 123, 30 },
   { 'Softmax', 'softmax_param', 125, 39 },
   { 'PReLU', 'prelu_param', 131 },
   { 'Flatten', 'flatten_param', 135 },
   { 'BatchNorm', 'batch_norm_param', 139 },
   { 'ELU', 'elu_param', 140 },
   { 'Scale', 'scale_param', 142 },
   { 'Input', 'input_param', 143 },
}

local OTHER_SETTINGS = [[
   accuracy argmax bias clip contrastive_loss crop data dummy_data embed exp hdf5_data hdf5_output
   hinge_loss image_data infogain_loss log loss memory_data mvn parameter python recurrent reduction
   reshape sigmoid slice spp swish tanh threshold tile transform window_data
]]

local function settings(column)
   local lines = { (OTHER_SETTINGS:gsub('%S+', 'reserved "%0_param";')) }
   for _, row in ipairs(SETTINGS) do
      if row[column] then
         table.insert(lines, ('optional %s %s = %d;'):format(row[1], row[2], row[column]))
      end
   end
   return table.concat(lines, '\n')
end

-- Names are bytes, because libprotobuf may print a complaint about a string that is not UTF-8.
local SCHEMA = [[
syntax = "proto2";

message Shape { repeated int64 dim = 1; }
message Blob {
   optional int32 num = 1; optional int32 channels = 2;
   optional int32 height = 3; optional int32 width = 4;
   optional Shape shape = 7;
   repeated float data = 5 [packed = true];
   repeated double double_data = 8 [packed = true];
}

// A caffemodel, where a prototxt describes the layers.
message Weights {
   message New { optional bytes name = 1; repeated Blob blobs = 7; }
   message V0 { optional bytes name = 1; repeated Blob blobs = 50; }
   message V1 { optional bytes name = 4; repeated Blob blobs = 6; optional V0 layer = 1; }
   repeated V1 layers = 2;
   repeated New layer = 100;
}

message Net {
   repeated bytes input = 3; repeated int32 input_dim = 4; repeated Shape input_shape = 8;
   optional State state = 6;
   repeated V1Layer layers = 2;
   repeated Layer layer = 100;
   reserved "name", "force_backward", "debug_info";
}

enum Phase { TRAIN = 0; TEST = 1; }
message State { optional int32 level = 2; repeated bytes stage = 3; reserved "phase"; }
message Rule {
   optional Phase phase = 1;
   optional int32 min_level = 2; optional int32 max_level = 3;
   repeated bytes stage = 4; repeated bytes not_stage = 5;
}

message Layer {
   optional bytes name = 1; optional bytes type = 2;
   repeated bytes bottom = 3; repeated bytes top = 4;
   repeated Blob blobs = 7;
   repeated Rule include = 8; repeated Rule exclude = 9;
   reserved "loss_weight", "param", "phase", "propagate_down";
   reserved 5, 6, 10, 11, 100, 101, 124, 127;
   $NEW_SETTINGS
}

message V1Layer {
   enum Type {
      NONE = 0; ACCURACY = 1; BNLL = 2; CONCAT = 3; CONVOLUTION = 4; DATA = 5; DROPOUT = 6;
      EUCLIDEAN_LOSS = 7; FLATTEN = 8; HDF5_DATA = 9; HDF5_OUTPUT = 10; IM2COL = 11;
      IMAGE_DATA = 12; INFOGAIN_LOSS = 13; INNER_PRODUCT = 14; LRN = 15;
      MULTINOMIAL_LOGISTIC_LOSS = 16; POOLING = 17; RELU = 18; SIGMOID = 19; SOFTMAX = 20;
      SOFTMAX_LOSS = 21; SPLIT = 22; TANH = 23; WINDOW_DATA = 24; ELTWISE = 25; POWER = 26;
      SIGMOID_CROSS_ENTROPY_LOSS = 27; HINGE_LOSS = 28; MEMORY_DATA = 29; ARGMAX = 30;
      THRESHOLD = 31; DUMMY_DATA = 32; SLICE = 33; MVN = 34; ABSVAL = 35; SILENCE = 36;
      CONTRASTIVE_LOSS = 37; EXP = 38; DECONVOLUTION = 39;
   }
   optional V0Layer layer = 1;
   repeated bytes bottom = 2; repeated bytes top = 3;
   optional bytes name = 4; optional Type type = 5;
   repeated Blob blobs = 6;
   repeated Rule include = 32; repeated Rule exclude = 33;
   reserved "blobs_lr", "weight_decay", "loss_weight", "param", "blob_share_mode";
   reserved 7, 8, 35 to 38, 42, 1001, 1002;
   $OLD_SETTINGS
}

message V0Layer {
   optional bytes name = 1; optional bytes type = 2;
   optional uint32 num_output = 3; optional bool biasterm = 4;
   optional uint32 pad = 7; optional uint32 kernelsize = 8;
   optional uint32 group = 9; optional uint32 stride = 10;
   optional Pooling.Method pool = 11;
   optional float dropout_ratio = 12;
   optional uint32 local_size = 13;
   optional float alpha = 14; optional float beta = 15; optional float k = 22;
   repeated Blob blobs = 50;
   optional uint32 concat_dim = 65;
   reserved "weight_filler", "bias_filler", "blobs_lr", "weight_decay", "source", "scale",
      "meanfile", "batchsize", "cropsize", "mirror", "rand_skip", "shuffle_images", "new_num",
      "new_channels", "new_height", "new_width", "det_fg_threshold", "det_bg_threshold",
      "det_fg_fraction", "det_context_pad", "det_crop_mode", "hdf5_output_param";
   reserved 5, 6, 51, 52;
}

message Convolution {
   optional uint32 num_output = 1;
   optional bool bias_term = 2 [default = true];
   optional uint32 group = 5 [default = 1];
   optional int32 axis = 16 [default = 1];
   repeated uint32 kernel_size = 4; optional uint32 kernel_h = 11; optional uint32 kernel_w = 12;
   repeated uint32 stride = 6; optional uint32 stride_h = 13; optional uint32 stride_w = 14;
   repeated uint32 pad = 3; optional uint32 pad_h = 9; optional uint32 pad_w = 10;
   repeated uint32 dilation = 18;
   reserved "weight_filler", "bias_filler", "engine", "force_nd_im2col";
   reserved 7, 8, 15, 17;
}

message Pooling {
   enum Method { MAX = 0; AVE = 1; STOCHASTIC = 2; }
   enum Rounding { CEIL = 0; FLOOR = 1; }
   optional Method pool = 1;
   optional bool global_pooling = 12;
   optional Rounding round_mode = 13;
   repeated uint32 kernel_size = 2; optional uint32 kernel_h = 5; optional uint32 kernel_w = 6;
   repeated uint32 stride = 3; optional uint32 stride_h = 7; optional uint32 stride_w = 8;
   repeated uint32 pad = 4; optional uint32 pad_h = 9; optional uint32 pad_w = 10;
   reserved "engine"; reserved 11;
}

message InnerProduct {
   optional uint32 num_output = 1;
   optional bool bias_term = 2 [default = true];
   optional int32 axis = 5 [default = 1];
   optional bool transpose = 6;
   reserved "weight_filler", "bias_filler"; reserved 3, 4;
}

message LRN {
   enum Region { ACROSS_CHANNELS = 0; WITHIN_CHANNEL = 1; }
   optional uint32 local_size = 1 [default = 5];
   optional float alpha = 2 [default = 1];
   optional float beta = 3 [default = 0.75];
   optional Region norm_region = 4;
   optional float k = 5 [default = 1];
   reserved "engine"; reserved 6;
}

message BatchNorm {
   optional bool use_global_stats = 1 [default = true];
   optional float moving_average_fraction = 2 [default = 0.999];
   optional float eps = 3 [default = 1e-5];
}

message Scale {
   optional int32 axis = 1 [default = 1];
   optional int32 num_axes = 2 [default = 1];
   optional bool bias_term = 4;
   reserved "filler", "bias_filler"; reserved 3, 5;
}

message Eltwise {
   enum Operation { PROD = 0; SUM = 1; MAX = 2; }
   optional Operation operation = 1 [default = SUM];
   repeated float coeff = 2;
   reserved "stable_prod_grad"; reserved 3;
}

message Power {
   optional float power = 1 [default = 1];
   optional float scale = 2 [default = 1];
   optional float shift = 3;
}

message Concat { optional uint32 concat_dim = 1; optional int32 axis = 2 [default = 1]; }
message Dropout { optional float dropout_ratio = 1 [default = 0.5]; }
message ELU { optional float alpha = 1 [default = 1]; }
message Flatten {
   optional int32 axis = 1 [default = 1];
   optional int32 end_axis = 2 [default = -1];
}
message Input { repeated Shape shape = 1; }
message PReLU { optional bool channel_shared = 2; reserved "filler"; reserved 1; }
message ReLU { optional float negative_slope = 1; reserved "engine"; reserved 2; }
message Softmax { optional int32 axis = 2 [default = 1]; reserved "engine"; reserved 1; }
]]

return (SCHEMA:gsub('%$([%u_]+)', { NEW_SETTINGS = settings(3), OLD_SETTINGS = settings(4) }))
