-- th test/long/scaling.lua
-- Reads inputs of a size that users bring, and of ten times that. Fails if the CPU time or the peak
-- memory grows much faster than the input. Each is read by a process of its own. The system's time
-- is left out: on a virtual machine, that of merely touching fresh memory can grow faster.
package.path = './?.lua;' .. package.path
require 'nn'
require 'image'
require 'vision'
local onnx = require 'test.onnx.models'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local MOST_GROWTH = 40 -- for ten times the input: caches make it more than 10, a square 100

local function tensors(count)
   local named = {}
   for i = 1, count do
      named['layer' .. i] = torch.ones(8)
   end
   return named
end

local function saveGraph(path, count, step)
   local weights = {}
   for i = 1, count do
      weights[i] = torch.randn(4, 4)
   end
   local graph = nn.Graph(function(x)
      local results = {}
      for i = 1, count do
         results[i] = step(x, results[i - 1] or x, weights[i])
      end
      return results
   end, { passes = {} })
   graph(torch.ones(2, 4))
   graph:save(path)
end

local F, GRAPH = nn.functional, 'nn.Graph.load(path)(torch.ones(2, 4))'

local function big(number)
   return require('ffi').string(require('ffi').new('int[1]', number), 4):reverse()
end

-- A name, the usual size, what writes an input of some size, and what reads it.
local CASES = {
   { '.t7, tensors', 1e4, function(path, n) torch.save(path, tensors(n)) end, 'torch.load(path)' },
   {
      '.t7, nesting',
      9e3,
      function(path, n)
         local value = {}
         for _ = 1, n do
            value = { value }
         end
         torch.save(path, value)
      end,
      'torch.load(path)',
   },
   {
      'safetensors, tensors',
      1e4,
      function(path, n) torch.safetensors.save(path, tensors(n)) end,
      'torch.safetensors.load(path)',
   },
   {
      'PPM, pixels',
      4e6,
      function(path, n)
         utils.writefile(path, ('P6 2000 %d 255\n'):format(n / 2000) .. ('abc'):rep(n))
      end,
      "image.load(path, 3, 'byte')",
   },
   {
      'IDX, pictures',
      6e4,
      function(path, n)
         local prefix = paths.dirname(path) .. '/train-'
         local images = '\0\0\8\3' .. big(n) .. big(28) .. big(28) .. ('\1'):rep(n * 28 * 28)
         utils.writefile(prefix .. 'images-idx3-ubyte', images)
         utils.writefile(prefix .. 'labels-idx1-ubyte', '\0\0\8\1' .. big(n) .. ('\1'):rep(n))
      end,
      'vision.datasets.MNIST(paths.dirname(path))',
   },
   {
      'graph, layers in a row',
      2e3,
      function(path, n)
         saveGraph(path, n, function(_, h, weight) return torch.tanh(F.linear(h, weight)) end)
      end,
      GRAPH,
   },
   {
      'graph, layers side by side',
      2e3,
      function(path, n)
         saveGraph(path, n, function(x, _, weight) return F.linear(x, weight) end)
      end,
      GRAPH,
   },
   {
      'ONNX, layers',
      3e3,
      function(path, n)
         local nodes, weights = {}, {}
         for i = 1, n do
            nodes[i] = ('x%d = MatMul x%d w%d'):format(i, i - 1, i)
            weights['w' .. i] = torch.eye(4)
         end
         local graph = onnx.graph('x0 -> x' .. n, nodes, weights)
         assert(utils.writefile(path, onnx.bytes(graph), true))
      end,
      'torch.onnx.load(path)(torch.ones(2, 4))',
   },
   {
      '.npz, arrays',
      3e3,
      function(path, n) torch.numpy.save(path, tensors(n)) end,
      'torch.numpy.load(path)',
   },
   {
      '.pt, lists',
      1e5,
      function(path, n)
         local items = (']q\1(X\1\0\0\0aK\7e'):rep(n)
         local MAGIC, VERSION = '\138\10l\252\156F\249 j\168P\25', 'M\233\3'
         local pickles = { MAGIC, VERSION, '}', '](' .. items .. 'e', ']' }
         assert(utils.writefile(path, '\128\2' .. table.concat(pickles, '.\128\2') .. '.', true))
      end,
      'torch.pytorch.load(path)',
   },
}

local READER = [[
   require 'nn'; require 'image'; require 'vision'
   local function peak() return io.open("/proc/self/status"):read("*a"):match("HWM:%%s*(%%d+)") end
   local path, before, timer = %q, peak(), torch.Timer()
   %s
   print(timer:time().user, (peak() - before) / 1024)
]]

local function measure(size, write, read)
   local folder = shell.folder()
   write(folder .. '/input', size)
   local result =
      shell.th { '-e', READER:format(folder .. '/input', read), env = 'OMP_NUM_THREADS=1' }
   paths.rmall(folder, 'yes')
   assert(result.status == 0, result.err)
   local seconds, mebibytes = result.out:match('(%S+)%s+(%S+)')
   return math.max(tonumber(seconds), 0.01), math.max(tonumber(mebibytes), 1)
end

local inStep = true
for _, case in ipairs(CASES) do
   local name, size, write, read = unpack(case)
   local seconds, memory = measure(size, write, read)
   local moreSeconds, moreMemory = measure(10 * size, write, read)
   local report = '%-28s %8d: %6.3f s, %4.0f MiB; ten times as many: %4.1f and %4.1f times that'
   print(report:format(name, size, seconds, memory, moreSeconds / seconds, moreMemory / memory))
   inStep = inStep and math.max(moreSeconds / seconds, moreMemory / memory) < MOST_GROWTH
end
assert(inStep, 'a reader grows faster than its input')
