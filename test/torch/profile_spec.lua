local json = require 'cjson'

describe('torch.profile', function()
   local function work()
      local x = torch.ones(8, 16)
      for _ = 1, 3 do
         torch.mm(x, x:t()):add(1)
      end
   end

   local function entries(profile)
      local byName = {}
      for _, op in ipairs(profile.ops) do
         byName[op.name] = { op.calls, op.flops, op.bytes }
      end
      return byName
   end

   it(
      'counts the calls, the operations and the bytes of each op',
      function()
         assert.are.same({
            full = { 1, 0, 8 * 16 * 8 },
            mm = { 3, 3 * 2 * 8 * 8 * 16, 3 * 8 * 8 * 8 },
            addScalar = { 3, 0, 3 * 8 * 8 * 8 },
         }, entries(torch.profile(work)))
      end
   )

   it('sees the three passes of a convolution, with no forward pass in the backward one', function()
      local layer, x = nn.SpatialConvolution(2, 3, 3, 3):noBias(), torch.ones(4, 2, 5, 5)
      local found = entries(torch.profile(function() layer:backward(x, layer:forward(x)) end))
      for _, name in ipairs { 'convolution', 'transposedConvolution', 'convolutionWeightGrad' } do
         assert.are.same({ 1, 2 * 4 * 3 * 9 * 18 }, { unpack(found[name], 1, 2) })
      end
   end)

   it('prints a line for each op, and writes a trace with an event for each call', function()
      local profile, path = torch.profile(work), os.tmpname()
      assert.matches('\nmm +3 ', tostring(profile))
      profile:saveTrace(path)
      local events = json.decode(require('pl.utils').readfile(path)).traceEvents
      os.remove(path)
      assert.equal(7, #events)
      assert.are.same(
         { 'full', 'mm', 'addScalar' },
         { events[1].name, events[2].name, events[3].name }
      )
      assert.is_true(events[3].ts >= events[2].ts + events[2].dur - 0.002)
   end)

   it('covers a whole run of th --profile, also one that ends in os.exit', function()
      local path, utils = os.tmpname(), require 'pl.utils'
      for _, ending in ipairs { '', 'os.exit(0)' } do
         local command =
            { 'build/bin/th', '--profile=' .. path, '-e', 'torch.ones(3):exp() ' .. ending }
         local ok, _, _, report = utils.executeex(utils.quote_arg(command))
         assert.is_true(ok)
         assert.matches('\nexp +1 ', report)
         assert.equal(2, #json.decode(utils.readfile(path)).traceEvents)
         os.remove(path)
      end
   end)

   it('refuses to nest, and works again after an error', function()
      assert.raises(function() torch.profile(torch.profile, work) end, 'being profiled already')
      assert.equal(3, #torch.profile(work).ops)
   end)
end)
