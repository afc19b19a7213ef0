-- Runs once before the specs. busted forgets what a spec file loaded, but TH's declarations can be
-- made only once, so the packages are loaded here.
local busted = require 'busted'
local luassert = require 'luassert'

for _, name in ipairs {
   'torch',
   'paths',
   'sys',
   'xlua',
   'nn',
   'optim',
   'image',
   'nngraph',
   'vision',
   'threads',
   'tds',
   'transformers',
} do
   if package.searchpath(name, package.path) then require(name) end
end

-- `make test-sanitize` preloads its runtime, which the programs that specs start have no use for.
local ffi = require 'ffi'
ffi.cdef 'int setup_unsetenv(const char *name) asm("unsetenv");'
if (os.getenv('LD_PRELOAD') or ''):find('libasan') then ffi.C.setup_unsetenv('LD_PRELOAD') end

local compare = require 'test.support.compare'
local draw = require 'test.support.draw'

-- assert.close(expected, actual[, tolerance]) compares numbers, tensors and nested lists of them. A
-- list of numbers may stand for a tensor.
luassert:register('assertion', 'close', function(state, arguments)
   local difference = compare(arguments[1], arguments[2], arguments[3])
   state.failure_message = difference or 'the values are close'
   return not difference
end)

-- assert.raises(f, words...) passes if f raises a deliberate error that has each of the words.
luassert:register('assertion', 'raises', function(state, arguments)
   local ok, message = pcall(arguments[1])
   message = tostring(message)
   state.failure_message = ok and 'no error was raised' or 'unexpected error: ' .. message
   for i = 2, arguments.n do
      if not message:find(arguments[i], 1, true) then return false end
   end
   return not ok and not message:find('attempt to ')
end)

-- Each spec starts from the same state, whichever ran before it.
busted.subscribe({ 'test', 'start' }, function()
   torch.setdefaulttensortype('torch.DoubleTensor')
   if torch.manualSeed then torch.manualSeed(1) end
   draw.seed(1)
   return nil, true
end)
