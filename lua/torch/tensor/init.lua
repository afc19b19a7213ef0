---The tensor classes.
require 'torch.tensor.construct'
require 'torch.tensor.geometry'
require 'torch.tensor.copy'
require 'torch.tensor.views'
require 'torch.tensor.subscript'
require 'torch.tensor.elements'
require 'torch.tensor.pointers'
require 'torch.tensor.print'
