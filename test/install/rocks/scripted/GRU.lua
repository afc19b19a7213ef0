assert(not nn.GRU, 'another package has an nn.GRU')
local GRU = torch.class('nn.GRU', 'nn.Identity')
GRU.origin = 'scripted'
