local json = require 'cjson'
local world = require 'test.torch.hub.world'

local OLD, NEW = world.OLD, world.NEW
local INDEX = 'model.safetensors.index.json'

describe('torch.hub', function()
   world.surround(lazy_setup, lazy_teardown, before_each, after_each)
   local server
   before_each(function()
      server = world.server
      server:publish(OLD, { a = 'old a', b = 'old b', same = 'same' })
   end)

   local function moveOn(branch)
      server:publish(NEW, { a = 'new a', b = 'new b', same = 'same' }, branch)
   end
   local function text(file, revision)
      return world.run().text('me/net', file, { revision = revision })
   end
   local function goDown()
      local gone = world.newServer()
      gone:stop()
      world.set('HF_ENDPOINT', gone.url)
   end

   it('fetches a file once, and asks once in a run whether the branch has moved', function()
      assert.are.equal('old a', text('a'))
      server:meddle()
      local hub = world.run()
      assert.are.equal('old aold a', hub.text('me/net', 'a') .. hub.text('me/net', 'a'))
      assert.are.same({ 1, 0 }, { #server:requests('HEAD'), #server:requests('GET') })
   end)

   it("takes all of a run's files from one commit, and follows the branch in the next", function()
      local hub = world.run()
      assert.are.equal('old a', hub.text('me/net', 'a'))
      moveOn()
      assert.are.equal('old b', hub.text('me/net', 'b'))
      assert.are.equal('new a', text('a'))
   end)

   it('follows the branch of a hub that refuses HEAD', function()
      server:meddle(
         function(request) return request.method == 'HEAD' and { status = 501, body = '' } end
      )
      assert.are.equal('old a', text('a'))
      moveOn()
      assert.are.equal('new a', text('a'))
   end)

   describe('after an update', function()
      local function publish(commit, number, isSharded)
         local files = { config = tostring(number), words = tostring(number) }
         local x = world.safetensors { x = torch.Tensor { number } }
         if isSharded then
            files[INDEX] = json.encode { weight_map = { x = '1.safetensors', y = '2.safetensors' } }
            files['1.safetensors'], files['2.safetensors'] =
               x, world.safetensors { y = torch.ones(1) }
         else
            files['model.safetensors'] = x
         end
         server:publish(commit, files)
      end
      -- The numbers of the versions that one run gets these files from.
      local function read(...)
         local hub, numbers = world.run(), ''
         for _, file in ipairs { ... } do
            numbers = numbers
               .. (file == 'x' and hub.weights('me/net').x[1] or hub.text('me/net', file))
         end
         return numbers
      end
      local function offline(...)
         world.set('HF_HUB_OFFLINE', '1')
         local _, numbers = pcall(read, ...)
         world.set('HF_HUB_OFFLINE', nil)
         return numbers
      end

      it('that is partial, serves the earlier version whole', function()
         for _, other in ipairs { 'words', 'x' } do
            paths.rmall(world.cache, 'yes')
            publish(OLD, 1)
            read('config', other)
            publish(NEW, 2)
            assert.are.equal('2', read('config'))
            assert.are.same({ '11', '11' }, { offline('config', other), offline(other, 'config') })
         end
      end)

      it('that fails at a shard, does the same until that comes', function()
         publish(OLD, 1)
         read('config', 'x')
         publish(NEW, 2, true)
         server:meddle(
            function(request) return request.path:find('/2%.s') and { status = 400, body = '' } end
         )
         assert.raises(function() read('config', 'x') end, 'HTTP 400')
         assert.are.equal('11', offline('config', 'x'))
         server:meddle()
         read('x')
         assert.are.equal('22', offline('x', 'config'))
      end)

      it('of the weights alone, has the rest of the model too', function()
         publish(OLD, 1)
         read('config', 'words', 'x')
         publish(NEW, 2)
         read('x')
         assert.are.equal('222', offline('x', 'config', 'words'))
      end)

      it('takes a file from another version only if that agrees on all the rest', function()
         text('a')
         text('same')
         server:publish(NEW, { a = 'new a', b = 'new b', same = 'same' })
         text('same')
         text('b')
         assert.are.equal('sameold a', offline('same', 'a'))
         assert.matches('HF_HUB_OFFLINE.*' .. OLD, offline('same', 'b', 'a'))
      end)

      it("does not join the first release's weights to a later file", function()
         world.write(
            world.cache .. '/me/net/model.safetensors',
            world.safetensors { x = torch.ones(1) }
         )
         publish(NEW, 2)
         read('config')
         assert.matches('only from an unknown commit', offline('config', 'x'))
         assert.are.equal('1', offline('x'))
      end)

      it('of a plain mirror, fetches the weights again, and only then', function()
         publish(OLD, 1)
         server:meddle(world.mirror)
         read('config', 'x')
         server:meddle(world.mirror)
         assert.are.equal('11', read('x', 'config'))
         assert.are.equal(1, #server:requests('GET'))
         publish(NEW, 2)
         assert.are.equal('2', read('config'))
         assert.are.equal('11', offline('config', 'x'))
         assert.are.same({ '22', '22' }, { read('x', 'config'), offline('x', 'config') })
      end)
   end)

   it('refuses a file of another commit from a server that has only branches', function()
      server:meddle(function(request)
         if not request.path:find('/main/') then return { status = 404, body = '' } end
      end)
      local hub = world.run()
      assert.are.equal('old asame', hub.text('me/net', 'a') .. hub.text('me/net', 'same'))
      moveOn()
      assert.raises(function() hub.text('me/net', 'b') end, 'from commit ' .. NEW)
   end)

   it('does not fetch again what a commit left as it was', function()
      text('same')
      moveOn()
      server:meddle(function(_, reply) reply.cut = 1 end)
      assert.are.equal('same', text('same'))
      assert.are.same({}, world.waits)
      assert.are.equal(1, #world.cached(NEW))
   end)

   it('keeps revisions apart, and asks nothing about a cached commit', function()
      moveOn('refs/pr/1')
      assert.are.same({ 'new a', 'old a' }, { text('a', 'refs/pr/1'), text('a') })
      server:meddle()
      assert.are.same({ 'new a', 'old a' }, { text('a', NEW), text('a', OLD) })
      assert.are.same({}, server:requests())
   end)

   it('serves the cache at once when the hub is down, refuses or cannot deliver', function()
      text('a')
      moveOn()
      server:meddle(
         function(request) return request.method == 'GET' and { status = 400, body = '' } end
      )
      assert.are.equal('old a', text('a'))
      server:meddle(function() return { status = 503, body = '' } end)
      assert.are.equal('old a', text('a'))
      goDown()
      assert.are.equal('old a', text('a'))
      assert.are.same({}, world.waits)
   end)

   it('makes no request in offline mode', function()
      text('a')
      server:meddle()
      world.set('HF_HUB_OFFLINE', 'true')
      assert.are.equal('old a', text('a'))
      assert.raises(function() text('b') end, 'not in the cache, and HF_HUB_OFFLINE is set')
      assert.are.same({}, server:requests())
   end)

   it('reads from a plain mirror, or from a folder that is one', function()
      server:meddle(world.mirror)
      assert.are.same({ 'old a', 'old a' }, { text('a'), text('a') })
      world.write(world.root .. '/mirror/me/net/resolve/main/c d', 'local')
      world.set('HF_ENDPOINT', 'file://' .. world.root .. '/mirror/')
      assert.are.equal('local', text('c d'))
      assert.raises(function() text('e') end, 'cannot fetch file://')
   end)

   it("looks in huggingface_hub's cache first", function()
      local folder = world.root .. '/theirs/models--me--net/'
      world.write(folder .. 'refs/main', OLD)
      world.write(folder .. 'blobs/1', 'their a')
      paths.mkdir(folder .. 'snapshots/' .. OLD)
      assert(require('lfs').link('../../blobs/1', folder .. 'snapshots/' .. OLD .. '/a', true))
      world.set('HF_HUB_CACHE', world.root .. '/theirs')
      assert.are.equal('their a', text('a'))
      assert.are.same({}, server:requests('GET'))
      paths.rmall(world.cache, 'yes')
      server:meddle(world.mirror)
      local hub = world.run()
      assert.are.equal('their aold b', hub.text('me/net', 'a') .. hub.text('me/net', 'b'))
      assert.raises(function() text('b', OLD) end, 'no such model or file')
   end)

   it('fetches a damaged file again', function()
      server:publish(NEW, { ['config.json'] = '{"size": 3}', ['bad.json'] = '{"size' })
      world.run().json('me/net', 'config.json')
      world.write(world.cached('config')[1], '{"si')
      assert.are.same({ size = 3 }, world.run().json('me/net', 'config.json'))
      assert.raises(function() world.run().json('me/net', 'bad.json') end, 'bad.json: not JSON')
      assert.are.same({}, world.cached('bad'))
   end)

   describe("with the first release's cache", function()
      it('opens its files without the network', function()
         world.write(
            world.cache .. '/me/net/model.safetensors',
            world.safetensors { x = torch.ones(2) }
         )
         world.write(world.cache .. '/me/net/sub/a.txt', 'stored')
         goDown()
         assert.close({ 1, 1 }, world.run().weights('me/net').x)
         assert.are.equal('stored', text('sub/a.txt'))
         assert.are.same({}, world.waits)
      end)

      it('keeps a file that is still current, and passes over one that is not', function()
         world.write(world.cache .. '/me/net/same', 'same')
         world.write(world.cache .. '/me/net/a', 'stale')
         assert.are.equal('old a', text('a'))
         server:meddle(function(_, reply) reply.cut = 1 end)
         assert.are.equal('same', text('same'))
         assert.are.same({}, world.waits)
      end)

      it('does not make up a later commit from its files', function()
         world.write(world.cache .. '/me/net/a', 'first a')
         world.write(world.cache .. '/me/net/b', 'first b')
         text('a')
         world.set('HF_HUB_OFFLINE', '1')
         local hub = world.run()
         assert.are.equal('first afirst b', hub.text('me/net', 'a') .. hub.text('me/net', 'b'))
      end)

      it('replaces a login page, and removes unfinished downloads', function()
         world.write(world.cache .. '/me/net/a', '<!doctype html><title>Log in</title>')
         world.write(world.cache .. '/me/net/b.lua_x7Qk2p.part', 'ol')
         world.set('HF_HUB_OFFLINE', '1')
         assert.raises(function() text('a') end, 'not in the cache')
         world.set('HF_HUB_OFFLINE', nil)
         server:meddle(world.mirror)
         assert.are.equal('old a', text('a'))
         assert.are.equal(1, #world.cached('/[ab][^/]*$'))
      end)
   end)

   describe('with weights in several files', function()
      local function shards(map)
         return {
            [INDEX] = json.encode { weight_map = map or { x = 'one.safetensors', y = 'more/two' } },
            ['one.safetensors'] = world.safetensors({ x = torch.ones(2) }, { format = 'pt' }),
            ['more/two'] = world.safetensors { y = torch.zeros(1), x = torch.zeros(2) },
         }
      end
      local function check(model)
         local tensors, metadata = world.run().weights(model)
         assert.close({ { 1, 1 }, { 0 } }, { tensors.x, tensors.y })
         assert.are.same({ format = 'pt' }, metadata)
      end
      local function folderOf(files)
         for name, bytes in pairs(files) do
            world.write(world.root .. '/model/' .. name, bytes)
         end
         return world.root .. '/model'
      end

      for kind, meddler in pairs { hub = false, mirror = world.mirror } do
         it(('reads them from a %s, and then without it'):format(kind), function()
            server:publish(NEW, shards())
            server:meddle(meddler)
            check('me/net')
            goDown()
            check('me/net')
            assert.are.same({}, world.waits)
         end)
      end

      it('reads them from a folder, or by the path of their index', function()
         check(folderOf(shards()))
         check(world.root .. '/model/' .. INDEX)
      end)

      it('says what is wrong with an index', function()
         local function refuses(map, ...)
            assert.raises(function() world.run().weights(folderOf(shards(map))) end, ...)
         end
         refuses({ x = '../made' }, '"../made" is not the name of a file inside')
         refuses({ x = world.root .. '/made' }, 'not the name of a file inside')
         refuses({ x = 'three' }, 'three: no such file')
         refuses({ z = 'one.safetensors' }, 'one.safetensors lacks "z"')
         refuses({}, 'no weight_map')
         assert.raises(function() world.run().weights('me/net') end, 'model.safetensors:', INDEX)
      end)
   end)

   it("gives a vision model's revision to the hub", function()
      local function build(options)
         return function() vision.models.resnet18(options) end
      end
      assert.raises(build { pretrained = 'me/net', revision = 'v9' }, '/v9/', 'no such revision')
      assert.raises(build { revision = 'v9' }, 'needs the option pretrained')
   end)

   it('reads a local folder or file', function()
      local hub, root = world.run(), world.root
      torch.safetensors.save(root .. '/model.safetensors', { x = torch.ones(2) })
      world.write(root .. '/config.json', '\239\187\191{"size": 3}\r\n')
      assert.close({ 1, 1 }, hub.weights(root).x)
      assert.close({ 1, 1 }, hub.weights(root .. '/model.safetensors').x)
      assert.are.same({ size = 3 }, hub.json(root, 'config.json'))
      assert.raises(function() hub.text(root, 'absent.txt') end, 'absent.txt')
      assert.raises(function() hub.weights(root, { revision = 'v1' }) end, 'has no revisions')
   end)

   it('escapes the names of files', function()
      local name = ".sub/c++ it's 100% é?#$(x).txt"
      server:publish(NEW, { [name] = 'odd' })
      assert.are.equal('odd', text(name))
      local path = '.sub/c%2B%2B%20it%27s%20100%25%20%C3%A9%3F%23%24%28x%29.txt'
      assert.are.equal('/me/net/resolve/main/' .. path, server:requests()[1].path)
   end)

   it('lets no name lead out of the cache, and takes no mistaken path for a model', function()
      local hub = world.run()
      local models = { '', 'x.safetensors', './x', '/me/x', 'a/b/c', '../x', 'a/..', 'a/b c' }
      for _, model in ipairs(models) do
         assert.raises(function() hub.weights(model) end, 'no such file or folder')
      end
      for _, name in ipairs { '', '..', '../x', 'a/../../x', '/x', 'a//b', 'a\0b' } do
         assert.raises(function() text(name) end, 'not the name of a file')
         assert.raises(function() text('a', name) end, 'not a branch, a tag or a commit')
      end
      assert.raises(function() hub.weights(true) end, 'name or the path')
      assert.raises(function() hub.weights('me/net', { branch = 'a' }) end, 'unknown option')
      assert.are.same({}, server:requests())
      server:meddle(function(_, reply) reply['X-Repo-Commit'] = '../../../../..' end)
      text('a')
      assert.are.same({ world.cache .. '/me/net/@mirrored/main/@0/a' }, world.cached('/a$'))
   end)
end)
