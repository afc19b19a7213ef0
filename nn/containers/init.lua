---Modules that hold other modules.
require 'nn.containers.Container'
require 'nn.containers.Sequential'
