local world = require 'test.torch.hub.world'

local OLD, NEW = world.OLD, world.NEW
local CONFIG, WEIGHTS = 'config.json', 'model.safetensors'

-- A meddler: a caching proxy, which passes the hub's headers on only for HEAD of a file it has.
local function proxy(request, reply)
   if request.method == 'HEAD' and reply.status == 200 then return reply end
   return { status = reply.status, body = reply.body }
end

describe('an optional file', function()
   world.surround(lazy_setup, lazy_teardown, before_each, after_each)
   local server
   before_each(function()
      server = world.server
      server:publish(OLD, { [CONFIG] = 'old', words = 'words' })
   end)

   -- What one run gets for these files, with '-' for one that is absent.
   local function read(...)
      local hub, texts = world.run(), {}
      for i, file in ipairs { ... } do
         texts[i] = file == WEIGHTS and hub.weights('me/net').x[1]
            or hub.text('me/net', file, { optional = true })
            or '-'
      end
      return table.concat(texts, ' ')
   end
   local function offline(...)
      world.set('HF_HUB_OFFLINE', '1')
      local _, texts = pcall(read, ...)
      world.set('HF_HUB_OFFLINE', nil)
      return texts
   end
   local function opening(model, revision)
      local options = { optional = true, revision = revision }
      return function() world.run().text(model, 'extra', options) end
   end

   for kind, meddler in pairs { hub = false, mirror = world.mirror, proxy = proxy } do
      describe('on a ' .. kind, function()
         before_each(function() server:meddle(meddler) end)

         it('stays absent offline, whether it was asked for first or last', function()
            for _, files in ipairs { { CONFIG, 'extra' }, { 'extra', CONFIG } } do
               paths.rmall(world.cache, 'yes')
               read(unpack(files))
               assert.are.equal('old -', offline(CONFIG, 'extra'))
               assert.are.equal('- old', offline('extra', CONFIG))
            end
         end)

         it('is not asked for again, and stays absent when the server fails', function()
            read('extra', CONFIG)
            server:meddle(meddler)
            assert.are.equal('old -', read(CONFIG, 'extra'))
            for _, request in ipairs(server:requests()) do
               assert.matches(CONFIG, request.path)
            end
            server:meddle(function() return { status = 503, body = '' } end)
            assert.are.equal('- old', read('extra', CONFIG))
            assert.are.same({}, world.waits)
         end)

         it('is not taken for absent offline if it was never asked for', function()
            read(CONFIG, 'extra')
            assert.matches('not in the cache', offline(CONFIG, 'words'))
            assert.matches('not in the cache', offline('other'))
         end)

         it('is read once a new version has it', function()
            read(CONFIG, 'extra')
            server:publish(NEW, { [CONFIG] = 'new', extra = 'extra' })
            assert.are.equal('extra new', read('extra', CONFIG))
            assert.are.equal('extra new', offline('extra', CONFIG))
         end)

         it('is an error if the model or the revision is missing', function()
            assert.raises(opening('me/other'), 'no such model')
            assert.raises(opening('me/net', 'v9'), '/v9/', 'HTTP 404')
            assert.are.same({}, world.cached('extra'))
         end)

         it('stays known after an update of the weights alone', function()
            local function publish(commit, number)
               local weights = world.safetensors { x = torch.Tensor { number } }
               server:publish(commit, { [CONFIG] = tostring(number), [WEIGHTS] = weights })
            end
            publish(OLD, 1)
            read(CONFIG, 'extra', WEIGHTS)
            publish(NEW, 2)
            read(WEIGHTS)
            assert.are.equal('2 - 2', offline(CONFIG, 'extra', WEIGHTS))
         end)
      end)
   end

   it('is an error once the model is gated, whether or not the server says why', function()
      read(CONFIG)
      for _, code in ipairs { 'GatedRepo', false } do
         server:meddle(
            function(_, _, given) return { status = 403, body = '', ['X-Error-Code'] = given } end,
            code or nil
         )
         assert.raises(function() read(CONFIG, 'extra') end, 'HTTP 403')
      end
      assert.matches('not in the cache', offline('extra'))
   end)

   it('is an error if the store that the hub leads to refuses it', function()
      server:meddle(function(request, reply)
         if request.path == '/store' then return { status = 403, body = '' } end
         if request.path:find('words') then
            reply.status, reply.Location = 302, '/store'
         end
      end)
      assert.raises(function() read(CONFIG, 'words') end, 'HTTP 403')
   end)

   it('is not absent because another commit lacks it', function()
      server:meddle(function(request)
         if not request.path:find('/main/') then return { status = 404, body = '' } end
      end)
      local hub = world.run()
      hub.text('me/net', CONFIG)
      server:publish(NEW, { [CONFIG] = 'new' })
      assert.raises(function() hub.text('me/net', 'words', { optional = true }) end, NEW, OLD)
   end)

   it("is absent if huggingface_hub's cache says so", function()
      local folder = world.root .. '/theirs/models--me--net/'
      world.write(folder .. 'refs/main', OLD)
      world.write(folder .. 'snapshots/' .. OLD .. '/' .. CONFIG, 'theirs')
      world.write(folder .. '.no_exist/' .. OLD .. '/sub/extra', '')
      world.write(folder .. '.no_exist/' .. NEW .. '/words', '')
      world.set('HF_HUB_CACHE', world.root .. '/theirs')
      assert.are.equal('- theirs', offline('sub/extra', CONFIG))
      assert.matches('not in the cache', offline('words'))
      assert.are.equal('- theirs', read('sub/extra', CONFIG))
      assert.are.same({}, server:requests('GET'))
   end)

   it('is asked for again when it is required, as a mirror may have gained it', function()
      local folder = world.root .. '/mirror/me/net/resolve/main/'
      world.write(folder .. CONFIG, 'old')
      world.set('HF_ENDPOINT', 'file://' .. world.root .. '/mirror')
      assert.are.equal('-', read('extra'))
      assert.raises(opening('me/other'), 'offers no other file')
      world.write(folder .. 'extra', 'extra')
      assert.are.equal('extra', world.run().text('me/net', 'extra'))
      assert.are.equal('extra', offline('extra'))
   end)

   it('is absent from a folder that lacks it', function()
      assert.is_nil(world.run().json(world.root, CONFIG, { optional = true }))
      assert.raises(function() world.run().json(world.root, CONFIG) end, 'no such file')
   end)
end)
