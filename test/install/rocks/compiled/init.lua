require 'torch'
return require 'libcompiled'
