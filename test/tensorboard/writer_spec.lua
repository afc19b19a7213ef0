-- check.py reads the same files with TensorBoard itself.
local dir = require 'pl.dir'
local eventsIn = require 'test.support.events'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local SummaryWriter, T = require('torch.tensorboard').SummaryWriter, torch.Tensor

describe('a SummaryWriter', function()
   local root, writer
   before_each(function()
      root = shell.folder()
      writer = SummaryWriter(root)
   end)
   after_each(function()
      writer:close()
      paths.rmall(root, 'yes')
   end)

   local function last()
      local events = eventsIn(root)
      return events[#events].summary.value[1], events[#events]
   end

   it("frames a record with the checksums of TensorBoard's own writer", function()
      writer:addScalar('a', 1, 2, { walltime = 3 })
      local hex = utils
         .readfile(dir.getfiles(root)[1])
         :sub(-39)
         :gsub('.', function(byte) return ('%02x'):format(byte:byte()) end)
      assert.are.equal(
         '1700000000000000e7cef81e09000000000000084010022a0a0a080a0161150000803f2c15ee99',
         hex
      )
   end)

   it('writes a scalar of any kind at once', function()
      for _, value in ipairs {
         0,
         -math.huge,
         T({ 2 }):requireGrad():sum(),
         torch.HalfTensor { { 3 } },
      } do
         writer:addScalar('loss', value, 1)
         assert.are.equal(
            torch.isTensor(value) and value:item() or value,
            rawget(last(), 'simple_value')
         )
      end
      writer:addScalar('loss', 0 / 0, 1)
      assert.are.equal('nan', tostring(last().simple_value))
      writer:addScalar('loss', 0.1, { doublePrecision = true })
      assert.are.same({ 0.1 }, last().tensor.double_val:totable())
   end)

   it(
      "takes the step by position or as an option, and otherwise counts on from the tag's",
      function()
         writer:addScalar('a', 1)
         writer:addScalar('a', 1, torch.LongTensor { 5 })
         writer:addScalar('b', 1, { globalStep = 9 })
         writer:addScalar('a', 1)
         assert.are.same({ a = { 0, 5, 6 }, b = { 9 } }, eventsIn(root).steps)
      end
   )

   it('gives each of several scalars a run, inside its folder whatever the name', function()
      writer:addScalars('a/b', { x = 1, ['/../../y'] = 2 }, 4)
      assert.are.equal(2, #dir.getdirectories(root))
      assert.are.same({ ['a/b'] = { 4 } }, eventsIn(root .. '/a_b_x').steps)
      assert.are.equal(2, eventsIn(root .. '/a_b_%2F..%2F..%2Fy')[2].summary.value[1].simple_value)
   end)

   it('counts elements in bins, and those beyond the edges too', function()
      local function buckets(x, options)
         writer:addHistogram('h', x, options)
         return { last().histo.bucket_limit, last().histo.bucket }
      end
      local x = T({ { 0, 1 }, { 3, 4 } }):t():bfloat16():requireGrad()
      assert.close({ { 0, 1, 2, 3, 4 }, { 0, 1, 1, 0, 2 } }, buckets(x, { bins = 4 }))
      assert.close({ { 0, 2, 4 }, { 0, 2, 2 } }, buckets(x, { bins = 4, maxBins = 3 }))
      assert.close({ { 0, 1, 3, 4 }, { 0, 1, 2, 1 } }, buckets(x, { bins = { 1, 3 } }))
      assert.are.same(
         { 4, 8, 26 },
         { last().histo.num, last().histo.sum, last().histo.sum_squares }
      )
      assert.close(
         { { 6.5, 7.5 }, { 0, 70000 } },
         buckets(torch.IntTensor(70000):fill(7), { bins = 1 })
      )
      assert.are.equal(3, buckets(T { -1e300, 0, 1e300 })[2]:sum())
   end)

   it('counts NaNs and infinities beside a histogram', function()
      writer:addHistogram('h', T { 0 / 0, 1, math.huge })
      local value, event = last()
      assert.are.same({ 1, 1 }, { value.histo.num, value.histo.max })
      assert.are.same({ tag = 'h/nonFinite', simple_value = 2 }, event.summary.value[2])
   end)

   it('writes pictures in any order of dimensions, and a batch in rows of eight', function()
      local function shown()
         local png = torch.ByteTensor(torch.ByteStorage():string(last().image.encoded_image_string))
         return image.decompress(png, nil, 'byte'):double()
      end
      writer:addImage(
         'i',
         T({ { -1, 0.2 }, { 0 / 0, 2 } }):requireGrad():half(),
         { dataformats = 'WH' }
      )
      assert.close({ { { 0, 0 }, { 51, 255 } } }, shown())
      local batch = torch.LongTensor(9, 3, 2, 2):random(0, 300)
      local before = batch:clone()
      writer:addImages('i', batch)
      assert.close({ 3, 4, 16 }, shown():size())
      assert.close(torch.clamp(before[9], 0, 255):double(), shown():sub(1, 3, 3, 4, 1, 2))
      assert.close(before, batch)
      writer:addImage('i', T({ { { -1, 1 } } }):gt(0))
      assert.close({ { { 0, 255 } } }, shown())
      writer:addImage('i', torch.ByteTensor { { { 1, 2 } } })
      assert.close({ { { 1, 2 } } }, shown())
   end)

   it('goes on in a new file when its folder is deleted', function()
      writer:addScalar('a', 1, 4)
      paths.rmall(root, 'yes')
      writer:addScalar('a', 1)
      writer:addScalar('a', 1)
      assert.are.same({ 1, { 5, 6 } }, { #dir.getfiles(root), eventsIn(root).steps.a })
   end)

   it('stores text unchanged, or so that none of it is read as markup', function()
      local function stored(...)
         writer:addText('t', ...)
         return last().tensor.string_val[1]
      end
      assert.are.equal(
         'a_b, déjà vu\n1 > 0',
         stored('a_b, déjà vu\n1 > 0', { markdown = false })
      )
      assert.are.equal('````\n<b>```\n````', stored('<b>```', { markdown = false }))
      assert.are.equal('*a*', stored('*a*'))
      assert.are.equal('a\239\191\189', stored('a\195'))
   end)

   it('shares no file with another, and their names sort as they were made', function()
      for step = 1, 20 do
         local other = SummaryWriter { logDir = root }
         other:addScalar('a', 1, step)
         other:close()
      end
      assert.are.same(torch.range(1, 20):totable(), eventsIn(root).steps.a)
   end)

   it('hides the steps from purgeStep on, in each of its runs and only once', function()
      for step = 1, 4 do
         writer:addScalar('a', 1, step)
         writer:addScalars('b', { c = 1 }, step)
      end
      writer:close()
      writer = SummaryWriter(root, { purgeStep = 3 })
      writer:addScalar('a', 1)
      writer:close()
      writer:addScalars('b', { c = 1 }, 3)
      writer:addScalar('a', 1, 5)
      assert.are.same({ 1, 2, 3, 5 }, eventsIn(root).steps.a)
      assert.are.same({ 1, 2, 3 }, eventsIn(root .. '/b_c').steps.b)
   end)

   it('names what is wrong, and writes nothing of it', function()
      utils.writefile(root .. '/file', '')
      for problem, f in pairs {
         ['loss must be a number'] = function() writer:addScalar('loss', T { 1, 2 }) end,
         ['the tag must be'] = function() writer:addScalar('\255', 1) end,
         ['step must be a whole'] = function() writer:addScalar('a', 1, 0.5) end,
         ['given twice'] = function() writer:addScalar('a', 1, 1, { globalStep = 1 }) end,
         ['write globalStep'] = function() writer:addText('a', '', { global_step = 1 }) end,
         ['y must be a number'] = function() writer:addScalars('a', { x = 1, y = 'b' }) end,
         ['no elements'] = function() writer:addHistogram('a', T()) end,
         ['rising list'] = function() writer:addHistogram('a', T { 1 }, { bins = { 2, 1 } }) end,
         ['5x5 is not CHW'] = function() writer:addImage('a', T(5, 5)) end,
         ['more than 4 channels'] = function() writer:addImage('a', T(5, 5, 3)) end,
         ['an order of'] = function() writer:addImage('a', T(5, 5), { dataformats = 'HH' }) end,
         ['cannot write'] = function() SummaryWriter(root .. '/file/run') end,
         ['without a slash'] = function() SummaryWriter(root, { filenameSuffix = '/a' }) end,
         ['only one of'] = function() SummaryWriter(root, { comment = 'a' }) end,
      } do
         assert.raises(f, problem)
      end
      assert.are.same({ 1, {} }, { #eventsIn(root), dir.getdirectories(root) })
   end)

   it('is loaded on first use, raises on a full disk, and keeps its records when killed', function()
      local program = [[
         assert(not package.loaded['torch.tensorboard'])
         local writer = torch.tensorboard.SummaryWriter()
         writer:addScalar('a', 1, 1)
         io.stderr:write(select(2, pcall(writer.addText, writer, 'b', ('b'):rep(5000))))
         writer:addScalar('a', 1, 2)
         os.execute('kill -9 $PPID')
      ]]
      local command = "cd %s; trap '' XFSZ; ulimit -f 2; %s -e %s 2>&1"
      local said = sys.execute(command:format(root, shell.TH, utils.quote_arg(program)))
      assert.matches('tfevents.*too large', said)
      assert.are.same({ a = { 1, 2 } }, eventsIn(dir.getdirectories(root .. '/runs')[1]).steps)
   end)

   it('takes tensors on a device #cuda #protobuf', function()
      local x = require('test.support.device').place(torch.FloatTensor(1, 2, 2):fill(0.5))
      writer:addImage('i', x)
      assert.are.equal(2, last().image.width)
      writer:addHistogram('h', x)
      assert.are.equal(2, last().histo.sum)
      writer:addScalar('s', x:sub(1, 1, 1, 1, 1, 1))
      assert.are.equal(0.5, last().simple_value)
   end)
end)
