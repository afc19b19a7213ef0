local lfs = require 'lfs'
local utils = require 'pl.utils'
local world = require 'test.torch.hub.world'

local OLD, NEW = world.OLD, world.NEW
local WORDS, OTHER_WORDS = ('one two\n'):rep(500), ('six ten\n'):rep(500)

describe('a download from the hub', function()
   world.surround(lazy_setup, lazy_teardown, before_each, after_each)
   local server
   before_each(function()
      server = world.server
      server:publish(OLD, { ['words.txt'] = WORDS })
   end)

   local function words() return world.run().text('me/net', 'words.txt') end
   local function ranges()
      local function range(request) return request.range or 'all' end
      return require('pl.tablex').imap(range, server:requests('GET'))
   end
   local function leftovers() return world.cached('/@parts/') end

   -- Leaves the first 1000 bytes.
   local function breakOff()
      server:meddle(function(request, reply)
         reply.cut = 1000
         if request.number > 1 then return { status = 400, body = '' } end
      end)
      assert.raises(words, 'HTTP 400')
      server:meddle()
   end

   it('is tried again after passing faults, with longer and longer waits', function()
      server:meddle(function(request)
         local status = ({ 408, 429, 500, 502, 503 })[request.number]
         return status and { status = status, body = 'later' }
      end)
      assert.are.equal(WORDS, words())
      assert.are.same({ 0.5, 1, 2, 4, 8 }, world.waits)
   end)

   it('gives up in the end, and keeps nothing', function()
      server:meddle(function() return { status = 504, body = 'later' } end)
      assert.raises(words, 'cannot fetch ' .. server.url, 'HTTP 504')
      assert.are.equal(6, #server:requests())
      assert.are.same({}, world.cached())
   end)

   it('waits as long as the server asks, within reason', function()
      server:meddle(
         function(request)
            return ({
               { status = 503, body = '', ['Retry-After'] = 30 },
               { status = 429, body = '', RateLimit = '"resolvers";r=0;t=55' },
               { status = 429, body = '', ['Retry-After'] = 86400 },
            })[request.number]
         end
      )
      assert.raises(words, 'too many requests')
      assert.are.same({ 30, 55 }, world.waits)
   end)

   it("waits until a date, by the server's clock", function()
      local reply = { status = 429, body = '', Date = 'Tue, 31 Mar 2020 23:59:50 GMT' }
      reply['Retry-After'] = 'Wed, 01 Apr 2020 00:00:15 GMT'
      server:meddle(function(request, _, given) return request.number == 1 and given end, reply)
      assert.are.equal(WORDS, words())
      assert.are.same({ 25 }, world.waits)
   end)

   it('resumes for as long as it gets further', function()
      server:meddle(function(_, reply) reply.cut = 500 end)
      assert.are.equal(WORDS, words())
      assert.are.equal(8, #ranges())
      assert.are.equal('bytes=3500-', ranges()[8])
      assert.are.same({}, leftovers())
   end)

   it('takes silence for a passing fault', function()
      world.set('HF_HUB_DOWNLOAD_TIMEOUT', '1')
      server:meddle(function(request, reply)
         if request.number == 1 then
            reply.cut, reply.stall = 0, true
         end
      end)
      assert.are.equal(WORDS, words())
      assert.are.equal(2, #ranges())
   end)

   it('resumes in a later run, even after a login page', function()
      breakOff()
      server:meddle(
         function()
            return { status = 200, body = '<html>Hello</html>', ['Content-Type'] = 'text/html' }
         end
      )
      assert.raises(words, 'login or error page')
      server:meddle()
      assert.are.equal(WORDS, words())
      assert.are.same({ 'bytes=1000-' }, ranges())
   end)

   it('never joins the start of one version to the end of another', function()
      breakOff()
      server:publish(NEW, { ['words.txt'] = OTHER_WORDS })
      server:meddle(function(_, reply) reply['X-Linked-Etag'] = nil end)
      assert.are.equal(OTHER_WORDS, words())
      assert.are.same({ 'bytes=1000-', 'all' }, ranges())
   end)

   it('starts afresh where nothing shows that the file is the same', function()
      server:meddle(
         function(request, reply)
            return {
               status = 200,
               body = reply.body,
               ETag = 'W/"1"',
               cut = request.number == 1 and 9 or nil,
            }
         end
      )
      assert.are.equal(WORDS, words())
      assert.are.same({ 'all', 'all' }, ranges())
   end)

   it('copes with a server that ignores the range, or refuses it', function()
      for _, status in ipairs { 200, 416 } do
         paths.rmall(world.cache, 'yes')
         breakOff()
         server:meddle(
            function(request, _, given) return request.range and given or nil end,
            { status = status, body = WORDS }
         )
         assert.are.equal(WORDS, words())
      end
   end)

   it("must have the hub's size and checksum", function()
      server:meddle(function(_, reply) reply.body = reply.body:upper() end)
      assert.raises(words, 'checksum')
      assert.are.equal(2, #ranges())
      server:meddle(function(_, reply) reply['X-Linked-Size'] = 4001 end)
      assert.raises(words, 'offers 4000 bytes for a file of 4001')
      assert.are.same({}, world.cached())
   end)

   it("must have the Git hash in the hub's ETag, be that weak or the body compressed", function()
      local HASH = '"ce013625030ba8dba906f756967f9e9ca394464a"'
      local function serve(reply)
         paths.rmall(world.cache, 'yes')
         server:meddle(function(_, _, given)
            given.status, given['X-Repo-Commit'] = 200, given.commit
            if given.packed then
               given.body, given['Content-Encoding'] = io.popen(given.packed):read('*a'), 'gzip'
            end
            return given
         end, reply)
      end
      for _, tag in ipairs { HASH, 'W/' .. HASH } do
         serve { commit = OLD, ETag = tag, packed = 'echo hello | gzip' }
         assert.are.equal('hello\n', words())
         for _, body in ipairs { 'hel', 'hallo\n' } do
            serve { commit = OLD, ETag = tag, body = body }
            assert.raises(words, 'damaged or cut short', 'checksum, ce0136')
            assert.are.same({}, world.cached())
         end
      end
      serve { ETag = HASH, body = "a mirror's tag may be anything" }
      assert.matches('anything', words())
   end)

   it('is made once for several programs', function()
      server:meddle(function() sys.sleep(0.2) end)
      local programs = {}
      for i = 1, 3 do
         programs[i] = world.start("print(#hub.text('me/net', 'words.txt'))")
      end
      for _, program in ipairs(programs) do
         assert.are.equal('4000\n', (program.finish()))
      end
      assert.are.same({ 'all' }, ranges())
      assert.are.same({}, leftovers())
   end)

   local function killMidway(isMirror)
      server:meddle(function(_, reply, given)
         reply = given and { status = 200, body = reply.body } or reply
         reply.cut, reply.stall = 1000, true
         return reply
      end, isMirror)
      local program = world.start("hub.text('me/net', 'words.txt')")
      world.await(function()
         local part = require('pl.dir').getfiles(world.cache .. '/@parts', '*.part')[1]
         return part and lfs.attributes(part, 'size') == 1000
      end)
      os.execute('kill -9 ' .. program.id)
      program.finish()
      server:meddle()
   end

   it('is taken over from a program that was killed', function()
      paths.mkdir(world.cache .. '/@parts')
      killMidway()
      assert.are.equal(WORDS, words())
      assert.are.same({ 'bytes=1000-' }, ranges())
      assert.are.same({}, world.waits)
      assert.are.same({}, leftovers())
   end)

   it('leaves nothing for good when it is never asked for again', function()
      local function useCache()
         assert.raises(function() world.run().text('me/other', 'x') end)
      end
      paths.mkdir(world.cache .. '/@parts')
      killMidway(true)
      useCache()
      assert.are.same({}, leftovers())

      breakOff()
      useCache()
      local part, twoDaysAgo = world.cached('%.part$')[1], os.time() - 2 * 86400
      assert(lfs.touch(part, twoDaysAgo, twoDaysAgo))
      useCache()
      assert.are.same({}, leftovers())
   end)

   it('works on a file system without locks', function()
      local lock = stub(require 'torch.hub.internal.posix', 'lock', 'unsupported')
      finally(function() lock:revert() end)
      assert.are.equal(WORDS, words())
      assert.are.same({}, leftovers())
   end)

   it('reports a disk that does not take it', function()
      local command = "trap '' XFSZ; ulimit -f 2; %s -e "
         .. "\"require('torch.hub').text('me/net', 'words.txt')\" 2>&1"
      local output = sys.execute(command:format(utils.quote_arg(require('test.support.shell').TH)))
      assert.matches('cannot write .*File too large', output)
      assert.are.same({}, world.cached('words'))
   end)

   it('says what the hub lacks, or withholds, without trying again', function()
      local hub = world.run()
      assert.raises(function() hub.text('me/other', 'words.txt') end, 'no such model, or')
      assert.raises(function() hub.text('me/net', 'other.txt') end, 'has no such file')
      assert.raises(function() hub.weights('me/net', { revision = 'v9' }) end, 'no such revision')
      server:meddle(
         function() return { status = 403, body = '', ['X-Error-Code'] = 'GatedRepo' } end
      )
      assert.raises(words, 'gated: accept its terms')
      assert.are.same({}, world.waits)
      world.set('PATH', world.root)
      assert.raises(words, 'curl is not installed')
   end)

   it("is not upset by the user's .curlrc", function()
      world.write(world.root .. '/.curlrc', 'include\nlocation\nfail\nverbose\nshow-error\n')
      assert.are.equal(WORDS, words())
   end)

   describe('of a login or error page', function()
      local PAGES = {
         { body = '<!DOCTYPE html>\n<p>Who are you?' },
         { body = '\239\187\191\n<!-- wifi -->\n<HTML lang="en">\n<BODY>Guests</BODY></HTML>' },
         { body = '<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>' },
         { body = '{"error": "Unauthorized", "status": 401}' },
         { body = '{"message": "Log in first", "code": 403}' },
         { body = 'Please sign in', ['Content-Type'] = 'text/html; charset=utf-8' },
      }

      it('is refused for every reader', function()
         for _, page in ipairs(PAGES) do
            page.status = 200
            server:meddle(function(_, _, given) return given end, page)
            local hub = world.run()
            assert.raises(words, 'login or error page')
            assert.raises(function() hub.json('me/net', 'config.json') end, 'login or error page')
            assert.raises(function() hub.weights('me/net') end, 'login or error page')
         end
         assert.are.same({}, world.cached())
      end)

      it('is refused from a hub that has named commits, whatever it looks like', function()
         server:publish(OLD, { ['words.txt'] = WORDS, more = 'more' })
         words()
         server:meddle(function() return { status = 200, body = 'Who are you?' } end)
         local function more() return world.run().text('me/net', 'more') end
         assert.raises(more, 'login or error page', 'names none')
         assert.are.equal(WORDS, words())
         server:meddle()
         assert.are.equal('more', more())
      end)

      it('is refused where a redirect strays to it, but not from a store of files', function()
         local function redirect(request, _, given)
            if request.path == given.to then return given end
            return { status = 302, body = '', Location = given.to }
         end
         local function leadTo(to, kind)
            paths.rmall(world.cache, 'yes')
            server:meddle(redirect, { status = 200, body = 'hi', to = to, ['Content-Type'] = kind })
         end
         leadTo('/sso?next=/words.txt', 'text/plain')
         assert.raises(words, 'login or error page')
         leadTo('/moved/words.txt?key=1', 'text/plain')
         assert.are.equal('hi', words())
         leadTo('/blobs/17', 'application/octet-stream')
         assert.are.equal('hi', words())
      end)

      it('does not outlast the fault, where nothing can tell it from the file', function()
         for _, revision in ipairs { 'main', OLD } do
            local function read()
               return world.run().text('me/net', 'words.txt', { revision = revision })
            end
            for _, body in ipairs { 'Who are you?', '', WORDS } do
               server:meddle(function(_, _, given) return { status = 200, body = given } end, body)
               assert.are.equal(body, read())
            end
            server:meddle(function() return { status = 503, body = '' } end)
            assert.are.equal(WORDS, read())
         end
      end)

      it("is told from a model's own markup", function()
         local files = {
            ['README.md'] = '<!-- card -->\n<div align="center">A net</div>',
            ['vocab.txt'] = '<html>\n<body>\nthe\n',
            ['demo.html'] = '<!DOCTYPE html><html></html>',
            ['scores.json'] = '{"error": 0.25, "loss": 2}',
         }
         server:publish(NEW, files)
         server:meddle(world.mirror)
         for name, text in pairs(files) do
            assert.are.equal(text, world.run().text('me/net', name))
         end
         server:publish(NEW, { ['words.txt'] = PAGES[1].body })
         server:meddle()
         assert.are.equal(PAGES[1].body, words())
      end)
   end)

   describe('with a token', function()
      local function sent()
         paths.rmall(world.cache, 'yes')
         server:meddle()
         words()
         return server:requests()[1].authorization
      end

      it('finds it where huggingface_hub does', function()
         assert.is_nil(sent())
         world.write(world.caches .. '/huggingface/token', 'first\r\n')
         assert.are.equal('Bearer first', sent())
         world.write(world.root .. '/home/token', 'second')
         world.set('HF_HOME', '~/home')
         assert.are.equal('Bearer second', sent())
         world.write(world.root .. '/key', 'th"i\\rd')
         world.set('HF_TOKEN_PATH', '$HOME/key')
         assert.are.equal('Bearer th"i\\rd', sent())
         world.set('HF_TOKEN', ' fourth\n')
         assert.are.equal('Bearer fourth', sent())
         world.set('HF_HUB_DISABLE_IMPLICIT_TOKEN', 'yes')
         assert.is_nil(sent())
      end)

      it('keeps it from any other server that a redirect leads to', function()
         local store = world.newServer()
         finally(function() store:stop() end)
         store:meddle(function(_, _, given) return { status = 200, body = given } end, WORDS)
         server:meddle(function(request, reply, given)
            reply.status, reply.body = 302, ''
            reply.Location = request.number == 1 and 'words.txt?again' or given .. '/blob?a=b c'
         end, store.url)
         world.set('HF_TOKEN', 'hf_example')
         assert.are.equal(WORDS, words())
         assert.are.equal('Bearer hf_example', server:requests()[2].authorization)
         assert.are.equal('/blob?a=b%20c', store:requests()[1].path)
         assert.is_nil(store:requests()[1].authorization)
      end)

      it('puts it on no command line and in no message', function()
         local curl = world.root .. '/bin/curl'
         world.write(
            curl,
            ('#!/bin/sh\necho "$@" >$0.log; exec %s "$@"'):format(paths.findprogram('curl'))
         )
         os.execute('chmod +x ' .. curl)
         world.set('PATH', world.root .. '/bin:' .. os.getenv('PATH'))
         world.set('HF_TOKEN', 'hf_example')
         server:meddle(
            function(request)
               return {
                  status = 401,
                  body = '',
                  ['X-Error-Message'] = 'Bad ' .. request.authorization,
               }
            end
         )
         local message = select(2, pcall(words))
         assert.matches('needs a valid HF_TOKEN', message)
         assert.does_not.match('hf_example', message .. utils.readfile(curl .. '.log'))
         world.set('HF_TOKEN', 'hf_a\nurl = b')
         assert.raises(words, 'HF_TOKEN has a control character')
      end)
   end)

   it('follows no redirect to a local file, and none for ever', function()
      world.write(world.root .. '/mine.txt', 'mine')
      local function redirect(_, _, to) return { status = 302, body = '', Location = to } end
      server:meddle(redirect, 'file://' .. world.root .. '/mine.txt')
      assert.raises(words, 'other than HTTP')
      server:meddle(redirect, '/again')
      assert.raises(words, 'more than 20 times')
   end)
end)
