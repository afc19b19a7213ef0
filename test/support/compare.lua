-- Says how two numbers, tensors or nested lists of them differ, or returns nil if they are close.
return require('torch.assertions').difference
