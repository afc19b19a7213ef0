std = 'luajit'
max_line_length = 100
codes = true
exclude_files = { 'build', '.toolchain' }

-- A method keeps the `self` of its protocol, whether it reads it or not.
self = false

-- Torch7's packages are globals, which programs and other packages add to.
globals = {
   'torch', 'nn', 'optim', 'image', 'nngraph', 'vision', 'graph', 'paths', 'sys', 'xlua',
   'cutorch', 'cudnn',
}

-- What the `torch` package supplies besides.
read_globals = { 'include', table = { fields = { 'pack', 'unpack' } } }

files['test'] = { std = '+busted' }
files['lua/th'] = { globals = { 'arg' } }
