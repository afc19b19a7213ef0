---Modules that hold other modules.
require 'nn.containers.Container'
require 'nn.containers.Sequential'
require 'nn.containers.ConcatTable'
require 'nn.containers.ParallelTable'
