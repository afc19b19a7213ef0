---Losses of class labels, which count from 0.
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'

local C, ops = require('torch.internal.TH').C, arrays.ops

local REDUCTIONS = { none = C.TH_LOSS_EACH, mean = C.TH_LOSS_MEAN, sum = C.TH_LOSS_SUM }

local function loss(a, logs, labels, weights)
   local ignored = a.ignore_index and a.ignore_index + 1 or -2 ^ 62
   labels = ops.addScalar(arrays.cast(labels, C.TH_LONG), 1)
   return ops.labelLoss(logs, labels, weights, ignored, 0, REDUCTIONS[a.reduction])
end

local function declare(outputs)
   local about = { 'x labels weights:fixed?', outputs = outputs, ignore_index = define.int() }
   about.reduction = define.choice('mean', 'sum', 'none')
   return about
end

define.operator('NegativeLogLikelihoodLoss', declare(1), loss)

define.operator('SoftmaxCrossEntropyLoss', declare(2), function(a, scores, labels, weights)
   local logs = ops.logSoftmax(scores, 1)
   return loss(a, logs, labels, weights), logs
end)
