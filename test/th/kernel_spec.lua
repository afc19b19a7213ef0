-- test/th/jupyter/check.py does more, with Jupyter's own client.
local cjson = require 'cjson'
local shell = require 'test.support.shell'
local tablex = require 'pl.tablex'
local utils = require 'pl.utils'

if not package.searchpath('th.kernel.native', package.cpath) then
   return pending('the Jupyter kernel needs ZeroMQ and libsodium')
end

describe('the Jupyter kernel', function()
   local folder, kernel
   setup(function()
      folder = shell.folder()
      kernel = require('test.support.jupyter')(folder)
   end)
   teardown(function()
      kernel:run('log = io.open("log", "w") log:write("kept")')
      local log = kernel:close()
      local kept = utils.readfile(folder .. '/log')
      paths.rmall(folder, 'yes')
      assert.are.same({ 'status 0', 'kept' }, { log:match('([^\n]*)\n$'), kept })
   end)

   local function typesOf(outputs)
      return table.concat(tablex.imap(function(output) return output.type end, outputs), ' ')
   end

   it(
      'signs with HMAC-SHA256, as in RFC 4231',
      function()
         assert.are.equal(
            '5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843',
            require('th.kernel.native').sign('Jefe', 'what do ya want ', 'for nothing?')
         )
      end
   )

   it('runs cells as the prompt runs entries, and outlives their errors', function()
      assert.are.equal('42', kernel:value('local a = 40\nb = 2\na + b'))
      local reply, outputs = kernel:run('function f() error("no") end\nf()')
      assert.matches('^cell %d+:1: no$', reply.evalue)
      assert.matches(':2: in main chunk$', table.remove(outputs[1].traceback))
      assert.are.equal('42\tnil\t2', kernel:value('_, a, b'))
   end)

   it('requires a module afresh once it has been mended', function()
      assert(utils.writefile(folder .. '/model.lua', 'error("not yet")'))
      assert.matches('not yet', kernel:run('require "model"').evalue)
      assert(utils.writefile(folder .. '/model.lua', 'return 7'))
      assert.are.equal('7', kernel:value('m = require "model"\nm'))
   end)

   it('runs nothing that is wrongly signed, altered or sent again', function()
      kernel:run('n = 0')
      local content = { code = 'n = n + 1' }
      local unsigned, altered =
         kernel:compose('execute_request', content), kernel:compose('execute_request', {})
      unsigned[2], altered[6] = '', unsigned[6]
      local forged = kernel:compose('execute_request', content, 'another key')
      local good = kernel:compose('execute_request', content)
      for _, frames in ipairs { unsigned, altered, forged, { 'noise' }, good, good } do
         kernel:send(frames)
      end
      assert.are.equal(kernel.count, kernel:finish().parent)
      assert.are.equal('1', kernel:value('n'))
   end)

   it('streams what any writer writes in order, as valid text', function()
      local _, outputs = kernel:run([[
         print('a') io.stderr:write('\255') os.execute('printf c; printf d >&2')
         io.write('\195') io.write('\169');]])
      assert.are.same(
         { 'stdout a\n', 'stderr \239\191\189', 'stdout c', 'stderr d', 'stdout é' },
         tablex.imap(function(output) return output.name .. ' ' .. output.text end, outputs)
      )
   end)

   it('stops a loop, aborts the cells behind it, and leaves no mode on', function()
      local loop = 'torch.noGrad(function() print("go") while true do end end)'
      kernel:send(kernel:compose('execute_request', { code = loop }))
      kernel:send(kernel:compose('execute_request', { code = 'queued = true' }))
      repeat
      until kernel:receive('iopub').text
      kernel:send(kernel:compose('interrupt_request', {}), 'control')
      assert.are.equal('Interrupted', kernel:receive('shell').ename)
      assert.are.equal('aborted', kernel:receive('shell').status)
      local check = 'queued, (torch.ones(1):requireGrad() * 2):requiresGrad()'
      assert.are.equal('nil\ttrue', kernel:value(check))
   end)

   it('completes and explains at a cursor that counts characters', function()
      local reply =
         kernel:ask('complete_request', { code = '"é€" torch.cums()', cursor_pos = 15 })
      assert.are.same(
         { { 'cumsum' }, 11, 15 },
         { reply.matches, reply.cursor_start, reply.cursor_end }
      )
      kernel:run('function own(first, second) end')
      reply = kernel:ask('inspect_request', { code = '"é€" own({ 1 }, x)', cursor_pos = 16 })
      assert.matches('own(first, second)', reply.data['text/plain'], 1, true)
   end)

   it('shows pictures in place, once for each window and cell', function()
      local _, outputs = kernel:run([[
         require 'image' require 'gnuplot'
         image.display(torch.eye(3)) print(1) gnuplot.plot(torch.ones(2)) gnuplot.grid(true)
         require('display').image(torch.eye(2), { title = '<b>', win = 'w' })]])
      assert.are.equal(
         'display_data stream display_data update_display_data display_data',
         typesOf(outputs)
      )
      assert.matches('^iVBORw0KGgo', outputs[1].data['image/png'])
      assert.are.same(outputs[3].transient, outputs[4].transient)
      assert.matches('>&lt;b&gt;<', outputs[5].data['text/html'])
      local _, later = kernel:run('require("display").plot({ { 1, 2 } }, { win = "w" })')
      assert.are.equal('display_data', typesOf(later))
      assert.matches('^<svg', later[1].data['image/svg+xml'])
   end)
end)

describe('th --kernel', function()
   it('refuses a connection file that would let others in, or that is none', function()
      for cause, text in pairs {
         ['only on loopback'] = '{ "key": "k", "ip": "0.0.0.0" }',
         ['not on "127.0.0.1.example"'] = '{ "key": "k", "ip": "127.0.0.1.example" }',
         ['has no key'] = '{ "key": "", "ip": "127.0.0.1" }',
         ['must be "hmac-sha256"'] = '{ "key": "k", "signature_scheme": "hmac-md5" }',
         ['must be "tcp" or "ipc"'] = '{ "key": "k", "transport": "pgm" }',
         ['shell_port must be'] = '\239\187\191{ "key": "k", "ip": "localhost" }',
         ['not a connection file'] = '',
      } do
         local run = shell.th { '--kernel', 'c.json', files = { ['c.json'] = text } }
         assert.matches(cause, run.err, 1, true)
         assert.are.equal(1, run.status)
      end
   end)
end)

describe('th --install-kernel', function()
   it("writes the kernelspec where Jupyter's variables say", function()
      local root = shell.folder()
      finally(function() paths.rmall(root, 'yes') end)
      local env = '-u JUPYTER_DATA_DIR -u XDG_DATA_HOME'
      for _, place in ipairs {
         { 'HOME', '/.local/share/jupyter' },
         { 'XDG_DATA_HOME', '/jupyter' },
         { 'JUPYTER_DATA_DIR', '' },
      } do
         local folder = ('%s/"%s" é'):format(root, place[1])
         env = ('%s %s=%s'):format(env, place[1], utils.quote_arg(folder))
         assert.are.equal(0, shell.th({ '--install-kernel', env = env }).status)
         local spec = utils.readfile(folder .. place[2] .. '/kernels/moonflow/kernel.json')
         local argv = cjson.decode(spec).argv
         assert.is_true(paths.filep(table.remove(argv, 1)))
         assert.are.same({ '--kernel', '{connection_file}' }, argv)
      end
   end)

   it('serves a tree whose path neither Jupyter nor Lua could take as it is', function()
      local root = shell.folder()
      finally(function() paths.rmall(root, 'yes') end)
      local tree, build = root .. '/{prefix};?\255', paths.dirname(paths.dirname(shell.TH))
      local script = [[
         mkdir -p "$1/bin" && cp "$2/bin/th" "$1/bin" && ln -s "$2/lib" "$2/share" "$1" &&
         JUPYTER_DATA_DIR=$3 "$1/bin/th" --install-kernel >/dev/null &&
         "$3/kernels/moonflow/th" -e 'torch.ones(1)']]
      assert.is_true(
         shell.succeeds('sh -c ' .. utils.quote_arg { script, 'sh', tree, build, root })
      )
      local spec = cjson.decode(utils.readfile(root .. '/kernels/moonflow/kernel.json'))
      assert.are.equal('{resource_dir}/th', spec.argv[1])
   end)
end)
