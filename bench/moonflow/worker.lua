---Moonflow's side of the benchmark. bench/Worker.lua describes the requests.
local C = require('torch.internal.TH').C
local device = require 'bench.moonflow.device'
local ffi = require 'ffi'

torch.setdefaulttensortype('torch.FloatTensor')

local requests = {}
local step

function requests.describe()
   if device.describe() then return ('Moonflow (CUDA: %s)'):format(device.describe()) end
   local isa, blas = ffi.string(C.TH_instructionSet()), ffi.string(C.TH_blasKernel())
   return ('Moonflow (%s, OpenBLAS for %s)'):format(isa, blas)
end

requests.device = device.choose

function requests.prepare(group, case, ...)
   -- Neither the memory nor the compiled traces of one case should weigh on the next.
   step = nil
   jit.flush()
   collectgarbage()
   device.emptyCache()
   torch.manualSeed(1)
   step = require('bench.moonflow.' .. group)[case](...)
end

function requests.loss() return step():item() end

function requests.time(count)
   local timer = torch.Timer()
   for _ = 1, count do
      step()
   end
   device.synchronize()
   torch.distributed.barrier()
   return timer:time().real
end

local distributed = torch.distributed

---The next request, which in a job the first rank passes on to the others.
local function nextRequest()
   local line = distributed.rank() == 0 and io.read() or ''
   local padded = torch.CharStorage():string(line .. (' '):rep(256 - #line))
   distributed.broadcast(torch.CharTensor(padded), 0)
   return padded:string():match('%S.*')
end

for line in nextRequest do
   local words = {}
   for word in line:gmatch('%S+') do
      table.insert(words, tonumber(word) or word)
   end
   local ok, answer = pcall(requests[words[1]], unpack(words, 2))
   if distributed.rank() == 0 then
      io.write(ok and 'ok ' or 'error ', tostring(answer or ''):match('[^\n]*'), '\n')
      io.flush()
   end
end
