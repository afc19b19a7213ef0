-- th test/fuzz/run.lua FORMAT FOLDER SECONDS [SEED]
-- After a crash, FOLDER/input is the file that caused it.
package.path = './?.lua;' .. package.path
require 'nn'
require 'image'
require 'vision'
local draw = require 'test.support.draw'
local ffi = require 'ffi'
local fuzz = require 'test.fuzz.fuzz'

ffi.cdef 'unsigned alarm(unsigned seconds);'

local PATIENCE = 60 -- seconds for one input, after which a signal ends the process

local name, folder, seconds, seed = arg[1], arg[2], tonumber(arg[3]), tonumber(arg[4]) or os.time()
local format = assert(require('test.fuzz.formats')[name], 'there is no such format')
assert(paths.mkdir(folder))
io.stdout:setvbuf('line')
print(('%s: seed %d'):format(name, seed))
draw.seed(seed)
torch.manualSeed(seed)

local timer = torch.Timer()
local tried, accepted, kinds = fuzz(format, folder, function()
   ffi.C.alarm(PATIENCE)
   return timer:time().real < seconds
end)
local time = timer:time()
local report = '%s: %d inputs in %.0f s (%.0f s of CPU), of which %d were read; %d kinds of answer'
print(report:format(name, tried, time.real, time.user + time.sys, accepted, kinds))
