---The modules for each kind of layer. A builder takes the layer, its input's value, the back end's
---package, and the values of all its inputs. It changes that first value into its output's.
local blobs = require 'loadcaffe.blobs'
local protobind = require 'protobind'
local setOf = require 'torch.internal.setOf'

---@type table<string, fun(layer: loadcaffe.Layer, x: loadcaffe.Value, backend: any, all: any): any>
local builders = {}

local function check(condition, message, ...)
   if not condition then error(message:format(...), 0) end
end

---The decimal that a float was written as: 0.0001, and not 0.000099999997.
local function decimal(float) return tonumber(('%.7g'):format(float)) end

local function checkImages(x) check(not x.flat, 'its input is a vector, and not an image') end

local function checkAxis(x, axis)
   check(axis == 1 or axis == (x.flat and -1 or -3), 'only axis 1 is supported, and not %d', axis)
end

---A setting of a window, as it is given for both axes, for each in a list, or in two fields.
---@return integer width
---@return integer height
local function pair(param, name, default)
   local list, prefix = param[name], name:gsub('_size', '')
   local height, width = rawget(param, prefix .. '_h'), rawget(param, prefix .. '_w')
   check(#list <= 2, 'it has %d values of %s, but only 2D windows are supported', #list, name)
   check(#list == 0 or not (height or width), 'it has both %s and %s_h or _w', name, prefix)
   height, width = height or list[1] or default, width or list[#list] or default
   check(height and width, 'it has no %s', name)
   return width, height
end

local function fill(module, weight, bias)
   module.weight:copy(weight)
   if bias then module.bias:copy(bias) end
   return bias and module or module:noBias()
end

local function flattening(name)
   local view = nn.View(-1):setNumInputDims(3)
   view.name = name
   return view
end

-- Layers with weights

---Checks a convolution or its transpose, and gives what their classes take.
---@return integer[] arguments as far as the padding
---@return torch.Tensor weight
---@return torch.Tensor? bias
local function convolutionParts(layer, x, transposed)
   local param = layer.param
   local outputs, groups = param.num_output, param.group
   checkImages(x)
   checkAxis(x, param.axis)
   local kW, kH = pair(param, 'kernel_size')
   local dW, dH = pair(param, 'stride', 1)
   local padW, padH = pair(param, 'pad', 0)
   check(outputs * groups * kW * kH > 0, 'its num_output, group and kernel must be positive')
   local count = blobs.expect(layer, param.bias_term and 2 or 1)
   local inputs = x.channels or math.ceil(count / (outputs * kW * kH)) * groups
   local sizes = transposed and { inputs, outputs / groups, kH, kW }
      or { outputs, inputs / groups, kH, kW }
   x.channels = outputs
   return { inputs, outputs, kW, kH, dW, dH, padW, padH },
      blobs.tensor(layer, 1, sizes),
      param.bias_term and blobs.tensor(layer, 2, { outputs }) or nil
end

function builders.convolution(layer, x, backend)
   local arguments, weight, bias = convolutionParts(layer, x, false)
   local gapW, gapH = pair(layer.param, 'dilation', 1)
   if gapW == 1 and gapH == 1 then
      arguments[9] = layer.param.group
      return { fill(backend.SpatialConvolution(unpack(arguments)), weight, bias) }
   end
   check(layer.param.group == 1, 'groups are not supported together with a dilation')
   arguments[9], arguments[10] = gapW, gapH
   return { fill(backend.SpatialDilatedConvolution(unpack(arguments)), weight, bias) }
end

function builders.deconvolution(layer, x, backend)
   local gapW, gapH = pair(layer.param, 'dilation', 1)
   check(layer.param.group == 1 and gapW == 1 and gapH == 1, 'it may have no groups or dilation')
   local arguments, weight, bias = convolutionParts(layer, x, true)
   return { fill(backend.SpatialFullConvolution(unpack(arguments)), weight, bias) }
end

function builders.innerproduct(layer, x)
   local param, outputs = layer.param, layer.param.num_output
   checkAxis(x, param.axis)
   check(outputs > 0, 'its num_output must be positive')
   local count = blobs.expect(layer, param.bias_term and 2 or 1)
   local inputs = x.flat and x.channels or math.ceil(count / outputs)
   local weight = param.transpose and blobs.tensor(layer, 1, { inputs, outputs }):t()
      or blobs.tensor(layer, 1, { outputs, inputs })
   local bias = param.bias_term and blobs.tensor(layer, 2, { outputs })
   check(inputs % (x.channels or 1) == 0, 'its %d inputs do not fit %s planes', inputs, x.channels)
   local modules = { fill(nn.Linear(inputs, outputs), weight, bias) }
   if not x.flat then table.insert(modules, 1, flattening('torch_view')) end
   x.flat, x.channels = true, outputs
   return modules
end

---Caffe keeps weighted sums of the moments, and the sum of the weights.
function builders.batchnorm(layer, x, backend)
   local param, count = layer.param, blobs.expect(layer, 3)
   x.channels = x.channels or count
   local mean, variance = blobs.tensor(layer, 1, { x.channels }), blobs.tensor(layer, 2, { count })
   local total = blobs.tensor(layer, 3, { 1 })[1]
   local class = x.flat and backend.BatchNormalization or backend.SpatialBatchNormalization
   local momentum = 1 - decimal(param.moving_average_fraction)
   local module = class(count, decimal(param.eps), momentum, false)
   module.running_mean:copy(mean):mul(total == 0 and 0 or 1 / total)
   module.running_var:copy(variance):mul(total == 0 and 0 or 1 / total)
   module.train = not param.use_global_stats
   return { module }
end

function builders.scale(layer, x)
   local param = layer.param
   checkAxis(x, param.axis)
   check(param.num_axes == 1, 'only num_axes 1 is supported')
   local count = blobs.expect(layer, param.bias_term and 2 or 1)
   x.channels = x.channels or count
   local weight = blobs.tensor(layer, 1, { x.channels })
   local sizes = torch.LongStorage(x.flat and { count } or { count, 1, 1 })
   local scaling, shift = nn.CMul(sizes), param.bias_term and nn.CAdd(sizes) or nil
   scaling.weight:copy(weight)
   if shift then shift.bias:copy(blobs.tensor(layer, 2, { count })) end
   return { scaling, shift }
end

function builders.prelu(layer, x)
   local count, shared = blobs.expect(layer, 1), layer.param.channel_shared
   local slopes = blobs.tensor(layer, 1, { shared and 1 or x.channels or count })
   local module = nn.PReLU(shared and 0 or count)
   module.weight:copy(slopes)
   return { module }
end

-- Windows

function builders.pooling(layer, x, backend)
   local param = layer.param
   local method = ({ MAX = 'Max', AVE = 'Average' })[param.pool]
   check(method, 'stochastic pooling is not supported')
   checkImages(x)
   if param.global_pooling then return { nn['SpatialAdaptive' .. method .. 'Pooling'](1, 1) } end
   local kW, kH = pair(param, 'kernel_size')
   local dW, dH = pair(param, 'stride', 1)
   local module = backend['Spatial' .. method .. 'Pooling'](kW, kH, dW, dH, pair(param, 'pad', 0))
   return { param.round_mode == 'CEIL' and module:ceil() or module }
end

function builders.lrn(layer, x, backend)
   local param = layer.param
   local size, alpha, beta = param.local_size, decimal(param.alpha), decimal(param.beta)
   checkImages(x)
   check(size % 2 == 1, 'its local_size must be odd')
   if param.norm_region == 'ACROSS_CHANNELS' then
      return { backend.SpatialCrossMapLRN(size, alpha, beta, decimal(param.k)) }
   end
   -- Within a plane, Caffe adds 1 whatever k is.
   local factor, pad = nn.Sequential(), (size - 1) / 2
   factor:add(nn.Square()):add(nn.SpatialAveragePooling(size, size, 1, 1, pad, pad))
   factor:add(nn.MulConstant(alpha)):add(nn.AddConstant(1)):add(nn.Power(-beta))
   local both = nn.ConcatTable():add(nn.Identity()):add(factor)
   return { nn.Sequential():add(both):add(nn.CMulTable()) }
end

-- Layers that keep the shape

function builders.relu(layer, x, backend)
   local slope = decimal(layer.param.negative_slope)
   return { slope == 0 and backend.ReLU(not x.shared) or nn.LeakyReLU(slope, not x.shared) }
end

for kind, class in pairs { sigmoid = 'Sigmoid', tanh = 'Tanh' } do
   builders[kind] = function(_, x, backend)
      return { backend == nn and nn[class]() or backend[class](not x.shared) }
   end
end

function builders.elu(layer) return { nn.ELU(decimal(layer.param.alpha)) } end

function builders.absval() return { nn.Abs() } end

function builders.power(layer)
   local param = layer.param
   local module = nn.Sequential():add(nn.MulConstant(decimal(param.scale)))
   return { module:add(nn.AddConstant(decimal(param.shift))):add(nn.Power(decimal(param.power))) }
end

function builders.dropout(layer) return { nn.Dropout(decimal(layer.param.dropout_ratio)) } end

function builders.softmax(layer, x, backend)
   checkAxis(x, layer.param.axis)
   return { backend.SoftMax() }
end

builders.softmaxloss = builders.softmax

-- Shapes and joins

function builders.flatten(layer, x)
   checkAxis(x, layer.param.axis)
   check(x.flat or layer.param.end_axis % 4 == 3, 'only the last end_axis is supported')
   if x.flat then return { nn.Identity() } end
   x.flat, x.channels = true, nil
   return { flattening() }
end

function builders.concat(layer, x, _, all)
   local param, dims = layer.param, x.flat and 2 or 4
   local axis = protobind.has(param, 'concat_dim') and param.concat_dim or param.axis
   check(axis % dims ~= 0 and math.abs(axis) < dims, 'it cannot join along axis %d', axis)
   axis = axis % dims
   for i = 2, #all do
      check(all[i].flat == x.flat, 'it joins vectors with images')
      local more = all[i].channels
      if axis == 1 then x.channels = x.channels and more and x.channels + more end
   end
   return { #all > 1 and nn.JoinTable(axis, dims - 1) or nn.Identity() }
end

local JOINS = { SUM = 'CAddTable', PROD = 'CMulTable', MAX = 'CMaxTable' }

function builders.eltwise(layer, x, _, all)
   local param = layer.param
   check(#all > 1, 'it needs two bottoms or more')
   for _, other in ipairs(all) do
      local fits = not (x.channels and other.channels) or x.channels == other.channels
      check(fits and other.flat == x.flat, 'its bottoms differ in shape')
   end
   local join = nn[JOINS[param.operation]]()
   if #param.coeff == 0 then return { join } end
   check(#param.coeff == #all and param.operation == 'SUM', 'its coeffs must be one for each term')
   local weighing = nn.ParallelTable()
   for _, coefficient in ipairs(param.coeff) do
      weighing:add(nn.MulConstant(decimal(coefficient)))
   end
   return { weighing, join }
end

return {
   builders = builders,
   WEIGHTED = setOf 'convolution deconvolution innerproduct batchnorm scale prelu',
   JOINING = setOf 'concat eltwise',
   ---Those whose output may be their input's memory.
   ALIASING = setOf 'concat dropout flatten',
}
