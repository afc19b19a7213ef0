require 'nn'
torch.include('scripted', 'GRU.lua')
