return require 'torch.internal.settings'
