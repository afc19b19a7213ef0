local field = require('test.loadcaffe.models').field
local protobind = require 'protobind'
local shell = require 'test.support.shell'

local SCHEMA = [[
   syntax = "proto2";
   package trees;
   message Tree {
      enum Colour { RED = 0; GREEN = 1; }
      optional bytes name = 1; optional Colour colour = 2 [default = GREEN]; optional bool tall = 3;
      repeated int64 sizes = 4; repeated int64 ids = 5 [packed = true];
      optional Tree left = 6;
      reserved "note"; reserved 7;
   }]]

local function parseBytes(bytes)
   local folder = shell.folder { file = bytes }
   local tree, problem = protobind.parseFile(SCHEMA, 'trees.Tree', folder .. '/file')
   paths.rmall(folder, 'yes')
   return tree, problem
end

describe('protobind', function()
   it('encodes what it reads, and refuses what a field cannot hold', function()
      local function encode(tree) return protobind.serialize(SCHEMA, 'trees.Tree', tree) end
      assert.are.equal('\10\3a\0b\16\0', encode { name = 'a\0b', colour = 'RED' })
      local tree = parseBytes(encode {
         sizes = { -1, 2 ^ 40 },
         ids = torch.LongTensor { 3, 4 },
         left = { tall = true, left = {} },
      })
      assert.are.same({ { -1, 2 ^ 40 }, { 3, 4 } }, { tree.sizes, tree.ids:totable() })
      assert.is_true(tree.left.tall and protobind.has(tree.left, 'left'))
      assert.error_matches(function() encode { sizes = { 0.5 } } end, 'sizes cannot be 0.5')
      assert.error_matches(function() encode { colour = 'BLUE' } end, 'colour cannot be BLUE')
      assert.error_matches(function() encode { height = 1 } end, 'no field height')
   end)

   it('gives tables, lists and tensors, and defaults for the rest', function()
      local text = 'name: "a\\0b" sizes: [-1, 2] ids: [3, 4] left { tall: true } note { x: 1 }'
      local tree, problem = protobind.parseText(SCHEMA, 'trees.Tree', text)
      assert.is_nil(problem)
      assert.are.same({ 'a\0b', { -1, 2 }, true }, { tree.name, tree.sizes, tree.left.tall })
      assert.is_true(tree.ids:equal(torch.LongTensor { 3, 4 }))
      assert.are.same({ 'GREEN', {}, false }, { tree.colour, tree.left.sizes, tree.left.left.tall })
      assert.are.same(
         { true, false },
         { protobind.has(tree, 'left'), protobind.has(tree, 'colour') }
      )
   end)

   it('tells of unknown fields, unless they are reserved', function()
      assert.is_nil(protobind.unknownField(parseBytes(field(7, 1))))
      assert.are.equal(8, protobind.unknownField(parseBytes(field(7, 1) .. field(8, 1))))
      assert.matches(
         'line 2.*"age"',
         select(2, protobind.parseText(SCHEMA, 'trees.Tree', '\nage: 1'))
      )
   end)

   it('refuses messages that nest without end, or claim more than they hold', function()
      local bytes = ''
      for _ = 1, 200 do
         bytes = field(6, bytes)
      end
      assert.matches('damaged', select(2, parseBytes(bytes)))
      assert.matches('damaged', select(2, parseBytes('\42\255\255\255\255\7\1')))
   end)

   it('raises an error for a bad schema or type', function()
      assert.raises(
         function() protobind.parseText('syntax = "proto2"; message {', 'A', '') end,
         'line 1'
      )
      assert.raises(function() protobind.parseText(SCHEMA, 'Bush', '') end, 'no message Bush')
   end)

   it('names the packages that a build without its library lacked', function()
      local script = [[
         local search = package.searchpath
         function package.searchpath(name, path)
            return search((name:gsub('libTHProto', 'absent')), path)
         end
         require 'loadcaffe'
         print('required')
         loadcaffe.load(nil, 'model')]]
      local result = shell.th { '-e', script }
      assert.are.equal('required\n', result.out)
      assert.matches('libprotobuf-dev libprotoc-dev g++', result.err, 1, true)
   end)
end)
