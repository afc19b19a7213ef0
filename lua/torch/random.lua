---Random numbers. Each function takes an optional `torch.Generator` before its other arguments, and
---otherwise draws from the generator of the calling thread.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local define = require 'torch.internal.forms'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local native = require 'torch.native'
local torch = require 'torch.internal.package'

local C, scope, header = TH.C, TH.scope, handles.header

---A stream of random numbers of its own, seeded by the operating system until `torch.manualSeed`.
---@class torch.Generator
---@overload fun(): torch.Generator
local Generator

---@return torch.Generator
local function newGenerator() return native.newUserdata(Generator, ffi.sizeof('THGenerator')) end

Generator = classes.define('torch.Generator', nil, newGenerator, newGenerator)
handles.kinds[Generator] = 'generator'
torch.Generator = Generator.__constructor

-- Rocks pass this to Torch7's C functions.
torch._gen = newGenerator()
require('torch.internal.generators').standIn = torch._gen
native.standInGenerator(torch._gen)

---Writes the state to a file.
---@param file torch.File
function Generator:write(file) file:writeByte(torch.getRNGState(self):storage()) end

---Reads the state from a file.
---@param file torch.File
function Generator:read(file)
   torch.setRNGState(self, torch.ByteTensor(file:readByte(C.TH_GENERATOR_STATE_BYTES)))
end

---Defines a function that is no method of tensors.
local function control(name, signature, body, gives)
   define(name) { { signature, body }, gives = gives or 'values', functionOnly = true }
end

---Restarts the stream from a seed.
---```lua
---torch.manualSeed(7)
---local first = torch.rand(3)
---torch.manualSeed(7)
---print(torch.rand(3):equal(first)) --> true
---```
control('manualSeed', 'generator g = nil, integer seed', C.TH_manualSeed)

---Restarts the stream from a seed that the operating system picks, and returns that.
control('seed', 'generator g = nil', function(g) return tonumber(C.TH_seed(g)) end)

---The seed that the stream started from.
control('initialSeed', 'generator g = nil', function(g) return tonumber(C.TH_initialSeed(g)) end)

---The state of the stream, as a ByteTensor.
control(
   'getRNGState',
   'generator g = nil',
   function(g) return C.TH_generatorState(scope, g) end,
   'tensor'
)

---Returns the stream to a state from `torch.getRNGState`.
control('setRNGState', 'generator g = nil, tensor state', function(g, state)
   C.TH_setGeneratorState(scope, g, state)
   return state
end)

---The form that returns one number.
local function drawing(distribution, parameters)
   return {
      'generator g = nil, ' .. parameters,
      function(g, a, b) return C.TH_randomNumber(g, distribution, a, b or 0) end,
      functionOnly = true,
   }
end

local function fill(x, g, distribution, a, b, parameter)
   C.TH_fillRandom(scope, g, distribution, x, a, b or 0, parameter)
   return x
end

---The form that fills a tensor.
local function filling(distribution, parameters)
   return {
      'tensor x, generator g = nil, ' .. parameters,
      function(x, g, a, b) return fill(x, g, distribution, a, b) end,
   }
end

---Without a tensor it gives one number, and with one it fills that.
---```lua
---local number = torch.uniform(-1, 1)
---local weights = torch.Tensor(3, 4):normal(0, 0.02)
---```
---@function torch.uniform Draws evenly from `low` up to, but without, `high`.
---@function torch.normal Draws from a normal distribution.
---@function torch.logNormal The exponential of a draw from a normal distribution.
---@function torch.exponential Draws from an exponential distribution.
---@function torch.cauchy Draws from a Cauchy distribution.
---@function torch.geometric Counts trials up to the first failure, if each succeeds with chance p.
for name, row in pairs {
   uniform = { C.TH_UNIFORM, 'number low = 0, number high = 1' },
   normal = { C.TH_NORMAL, 'number mean = 0, number deviation = 1' },
   logNormal = { C.TH_LOG_NORMAL, 'number mean = 1, number deviation = 2' },
   exponential = { C.TH_EXPONENTIAL, 'number rate = 1' },
   cauchy = { C.TH_CAUCHY, 'number median = 0, number width = 1' },
   geometric = { C.TH_GEOMETRIC, 'number p' },
} do
   define(name) { gives = 'values', drawing(unpack(row)), filling(unpack(row)) }
end

---1 with probability p and otherwise 0. A tensor gives each element its own p.
define 'bernoulli' {
   gives = 'values',
   drawing(C.TH_BERNOULLI, 'number p = 0.5'),
   filling(C.TH_BERNOULLI, 'number p = 0.5'),
   {
      'tensor x, generator g = nil, tensor p',
      function(x, g, p) return fill(x, g, C.TH_BERNOULLI, 0, 0, p) end,
   },
}

local LARGEST_WORD = 2 ^ 32 - 1

---The largest number of 32 bits up to which x's type holds every whole one.
local function largestDraw(x)
   local each = handles.typeOf(header(x))
   return math.min(2 ^ each.digits, each.largest, LARGEST_WORD)
end

---A whole number from low to high. Without bounds it has 32 bits, or as many as the type holds.
define 'random' {
   gives = 'values',
   drawing(C.TH_INTEGER, 'integer low = 1, integer high'),
   filling(C.TH_INTEGER, 'integer low = 1, integer high'),
   {
      'generator g = nil',
      function(g) return C.TH_randomNumber(g, C.TH_INTEGER, 0, LARGEST_WORD) end,
      functionOnly = true,
   },
   {
      'tensor x, generator g = nil',
      function(x, g) return fill(x, g, C.TH_INTEGER, 0, largestDraw(x)) end,
   },
}

---```lua
---local weights = torch.randn(3, 4)
---local noise = torch.rand(weights:size())
---```
---@function torch.rand A tensor of numbers drawn evenly from [0, 1).
---@function torch.randn A tensor of numbers drawn from the standard normal distribution.
for name, distribution in pairs { rand = C.TH_UNIFORM, randn = C.TH_NORMAL } do
   define(name) {
      {
         'dtype dtype, generator g = nil, sizes sizes',
         function(dtype, device, g, shape)
            return C.TH_random(scope, g, distribution, dtype, device, shape, 0, 1, nil)
         end,
      },
   }
end

---The numbers 1 to n in a random order.
---```lua
---local samples = torch.range(10, 50, 10)
---local shuffled = samples:index(1, torch.randperm(5):long())
---```
define 'randperm' {
   {
      'dtype dtype, generator g = nil, integer n',
      function(dtype, device, g, n)
         local shape = arguments.shape('randperm', n)
         return C.TH_random(scope, g, C.TH_PERMUTATION, dtype, device, shape, 0, 0, nil)
      end,
   },
}

---A LongTensor of n positions, drawn by a vector of weights or by each row of a matrix of them.
---```lua
---print(torch.multinomial(torch.Tensor { 0, 1, 0 }, 2, true)) --> {2, 2}
---```
define 'multinomial' {
   {
      'generator g = nil, tensor weights, integer n, boolean replacement = false',
      function(g, weights, n, replacement)
         return C.TH_multinomial(scope, g, weights, n, replacement)
      end,
   },
}

---Walker's alias method: each position keeps a share of one equal slot and gives up the rest.
---@param shares number[] weights whose mean is 1, which become the shares kept
---@return integer[] aliases who has the rest of each slot, counting from 0 as in Torch7
local function aliasTable(shares)
   local aliases, small, large = {}, {}, {}
   for i, share in ipairs(shares) do
      aliases[i] = i - 1
      table.insert(share < 1 and small or large, i)
   end
   while #small > 0 and #large > 0 do
      local light, heavy = table.remove(small), table.remove(large)
      aliases[light] = heavy - 1
      shares[heavy] = shares[heavy] - (1 - shares[light])
      table.insert(shares[heavy] < 1 and small or large, heavy)
   end
   return aliases
end

---Prepares weights for `torch.multinomialAlias`, which then takes constant time for each sample.
---@param weights torch.Tensor
---@param state? torch.Tensor[] a table to reuse
---@return torch.Tensor[] state
function torch.multinomialAliasSetup(weights, state)
   local name = 'multinomialAliasSetup'
   local values = arguments.tensor(weights, name):detach():double():contiguous()
   local total = values:sum()
   if not (total > 0 and total < math.huge) or values:lt(0):any() then
      TH.raise('%s: the weights must be finite, not negative and not all zero', name)
   end
   local shares = torch.mul(values, values:nElement() / total):storage():totable()
   state = type(state) == 'table' and state or {}
   state[1] = torch.LongTensor(aliasTable(shares))
   local like = handles.widened(weights.new()) -- 16 bits would bias the draws
   state[2] = torch.DoubleTensor(shares):clamp(0, 1):typeAs(like)
   return state
end

---Fills a LongTensor with positions, drawn with replacement.
---@param result torch.Tensor
---@param state torch.Tensor[] from `torch.multinomialAliasSetup`
---@return torch.Tensor result
function torch.multinomialAlias(result, state)
   local name = 'multinomialAlias'
   arguments.tensorList(state, name)
   local aliases, shares = arguments.tensor(state[1], name), arguments.tensor(state[2], name)
   local count = arguments.tensor(result, name):nElement()
   if count == 0 then return result end
   local draws = torch.DoubleTensor(count, 2):uniform()
   local slots = draws:select(2, 1):mul(aliases:nElement()):long():add(1)
   local aliased = draws:select(2, 2):ge(shares:index(1, slots):double()):long()
   return result:copy(slots:addcmul(aliased, aliases:index(1, slots):add(1):csub(slots)))
end
