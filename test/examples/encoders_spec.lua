local shell = require 'test.support.shell'
local tokenizers = require 'test.support.tokenizers'
local transformers = require 'transformers'
local utils = require 'pl.utils'

-- A folder with these files, and a tiny BERT in its folder `.model`.
local function folderWith(files, adjust)
   torch.manualSeed(1)
   local root = shell.folder(files)
   local model = transformers.fromConfig {
      model_type = 'bert',
      hidden_size = 32,
      intermediate_size = 32,
      num_attention_heads = 2,
      num_hidden_layers = 1,
      max_position_embeddings = 16,
      vocab_size = tokenizers.writeWordPiece(root .. '/.model'),
      initializer_range = 0.2,
   }
   if adjust then adjust(model:stateDict()) end
   model:save(root .. '/.model')
   return root
end

describe('search.lua', function()
   local root
   after_each(function() paths.rmall(root, 'yes') end)

   -- Without positions, texts with the same words are near each other.
   local function write(files)
      root = folderWith(files, function(state)
         for name, x in pairs(state) do
            if name:find('position_embeddings') or name:find('token_type') then x:zero() end
         end
      end)
   end

   local function search(query, top)
      local script, model = paths.concat('examples/search.lua'), root .. '/.model'
      local result = shell.th { script, root, query, '--model', model, '--top', top }
      local prefix = utils.escape(root .. '/')
      return result.out:gsub(prefix, ''), result.err:gsub(prefix, ''), result.status
   end

   it('finds a passage by file and line, however the file was saved', function()
      local notes = 'hello world\n\n\nthe cat\nsat\n\none two\n'
      write {
         ['a.txt'] = 'play on the mat',
         ['b/notes.txt'] = notes,
         ['b/windows.txt'] = '\239\187\191' .. notes:gsub('\n', '\r\n'),
      }
      local out = search('the cat sat', '3')
      assert.matches('b/notes.txt:4  1.000\n   the cat sat\n', out, 1, true)
      assert.matches('b/windows.txt:4  1.000\n   the cat sat\n', out, 1, true)
      assert.matches('^%S+  1.000\n[^\n]*\n%S+  1.000\n[^\n]*\n%S+  0%.%d+\n[^\n]*\n$', out)
   end)

   it('leaves out nothing of a long paragraph, with spaces or without', function()
      write { ['long.txt'] = ('one two\n'):rep(300) .. ('cat '):rep(14), zh = ('中文'):rep(200) }
      local out = search(('cat '):rep(10), '1000')
      assert.matches('^long.txt:30[01] [^\n]*\n[^\n]*cat cat', out)
      for word, count in pairs { one = 300, two = 300, cat = 14, ['中'] = 200, ['文'] = 200 } do
         assert.are.equal(count, select(2, out:gsub(word, '')), word)
      end
      local tokenizer = transformers.Tokenizer(root .. '/.model')
      for passage in out:gmatch('\n   ([^\n]*)') do
         assert.is_true(#tokenizer:encode(passage) <= 16, passage)
      end
   end)

   it('names what it skips, and prints no control sequences', function()
      write { ['a.bin'] = 'cat\0', ['b.txt'] = 'caf\233s', ['c\27.txt'] = 'cat \27[2J' }
      assert(shell.succeeds(('cd %s; ln -s . loop; ln -s gone lost; mkfifo pipe'):format(root)))
      local out, err, status = search('cat', '5')
      assert.matches('^c�.txt:1  %S+\n   cat �%[2J\n$', out)
      assert.matches('^a.bin: .*binary.*\nb.txt:1: .*UTF%-8.*\nloop: .*\nlost: .*\npipe: ', err)
      assert.are.equal(0, status)
   end)

   it('fails on a folder without text', function()
      write { ['blank.txt'] = ' \n' }
      assert.are.same({ '', root .. ' has no text to search\n', 1 }, { search('cat', '5') })
   end)
end)

describe('train-classifier.lua', function()
   local root, lines

   -- The label says which of two words a line has.
   setup(function()
      lines = ''
      for first in ('the on one two play mat'):gmatch('%S+') do
         for last in ('sat world word !'):gmatch('%S+') do
            lines = lines .. ('pet\t%s cat %s\n'):format(first, last)
            lines = lines .. ('café\t%s cafe %s\n'):format(first, last)
         end
      end
      root = folderWith { ['lines.tsv'] = lines }
   end)
   teardown(function() paths.rmall(root, 'yes') end)

   -- `prelude` runs before the script.
   local function train(out, flags, file, prelude)
      local line = ('%s/%s --model %s/.model --out %s/%s --batch 4 --lr 0.01 %s'):format(
         root,
         file or 'lines.tsv',
         root,
         root,
         out,
         flags
      )
      local script = paths.concat('examples/train-classifier.lua')
      return shell.th { '-e', prelude or '', script, unpack(utils.split(line)) }
   end

   local function weightsIn(out)
      return assert(utils.readfile(root .. '/' .. out .. '/model.safetensors'))
   end

   -- The kill comes in the middle of the save after this many, or else before the result is whole.
   local KILL = [[
      local save, left = torch.save, %d
      local function kill() os.execute('kill -9 $PPID') end
      function torch.save(path, state)
         if left == 0 then
            state.last = torch.setmetatable({}, torch.class('Killer').__typename)
            Killer.write = kill
         end
         left = left - 1
         return save(path, state)
      end
      local safetensors = require 'torch.safetensors'
      local write = safetensors.save
      function safetensors.save(...) kill(write(...)) end
   ]]

   for _, name in ipairs { 'whole', 'lora' } do
      local flags = name == 'lora' and '--epochs 8 --lora --weights int4' or '--epochs 8'
      it('learns, and resumes after kills to the very same weights: ' .. name, function()
         local result = train(name, flags)
         assert.are.same({ 0, '' }, { result.status, result.err })
         assert.matches('^2 labels, 42 lines to train on and 6 to validate on\n 11/11', result.out)
         assert.matches('epoch 8 | validation loss %S+ | accuracy 100.0%%', result.out)
         local script = paths.concat('examples/classify-text.lua')
         local labelled =
            shell.th { script, root .. '/' .. name, '-', input = 'on cat\r\n\non cafe' }
         assert.matches('^pet\t[%d.]+\ton cat\ncafé\t[%d.]+\ton cafe\n$', labelled.out)

         local broken, steps = name .. '-broken', {}
         for _, saves in ipairs { 0, 3, 9, 100 } do
            result =
               train(broken, flags .. (saves < 100 and ' --every 0' or ''), nil, KILL:format(saves))
            assert.are.equal(137, result.status, result.err)
            table.insert(steps, result.out:match('resuming after step (%d+)') or 'none')
         end
         assert.are.same({ 'none', 'none', '2', '11' }, steps)
         assert.matches('resuming after step 88 of 88', train(broken, flags).out)
         assert.is_true(weightsIn(name) == weightsIn(broken))
         assert.are.same(paths.dir(root .. '/' .. name), paths.dir(root .. '/' .. broken))
      end)
   end

   it('goes on only with the same lines and settings, and only in a folder of its own', function()
      utils.writefile(root .. '/held.tsv', 'pet\t"cat"\t7\n')
      local quoted = lines:gsub('\t(.-)\n', '\t"%1"\r\n')
      utils.writefile(root .. '/windows.tsv', '\239\187\191' .. quoted)
      utils.writefile(root .. '/other.tsv', (lines:gsub('sat', 'mat')))
      local flags = ('--epochs 1 --length 4 --validation %s/held.tsv'):format(root)
      local result = train('run', flags)
      assert.matches('48 lines to train on and 1 to .*49 lines are cut', result.out)
      assert.matches('held.tsv:1: further columns count as part of the text', result.err)
      assert.matches('has ended already', train('run', flags, 'windows.tsv').out)
      assert.matches('other lines for training', train('run', flags, 'other.tsv').err)
      assert.matches('--seed 1, not 2', train('run', flags .. ' --seed 2').err, 1, true)
      assert.matches('holds config.json, which is not of this run', train('.model', flags).err)
   end)

   it('names the file and the line of a bad line', function()
      for bad, problem in pairs {
         [lines .. '\npet cat'] = 'bad.tsv:50: there is no tab',
         ['\tcat\n' .. lines] = 'bad.tsv:1: there is no label',
         [lines .. 'pet\t '] = 'bad.tsv:49: there is no text',
         ['label\ttext\n' .. lines] = 'bad.tsv:1: no other line has the label "label"',
         ['pet\tcat\n'] = 'only the label "pet"',
      } do
         utils.writefile(root .. '/bad.tsv', bad)
         local result = train('never', '', 'bad.tsv')
         assert.matches(problem, result.err, 1, true)
         assert.are.equal(1, result.status)
      end
      local result = train('never', '--weights int8')
      assert.matches('with --lora', result.err, 1, true)
      utils.writefile(root .. '/bad.tsv', 'pet\tcat\ndog\tcat\n')
      result = train('never', '--validation ' .. root .. '/bad.tsv')
      assert.matches('bad.tsv:2: the label "dog" is not in', result.err, 1, true)
      assert.is_false(paths.dirp(root .. '/never'))
   end)
end)
