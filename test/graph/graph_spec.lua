local shell = require 'test.support.shell'

-- A graph from words such as 'ab', an edge from the node a to the node b.
local function build(words)
   local g, named = graph.Graph(), {}
   for from, to in words:gmatch('(%a)(%a)') do
      named[from], named[to] = named[from] or graph.Node(from), named[to] or graph.Node(to)
      g:add(graph.Edge(named[from], named[to]))
   end
   return g, named
end

local function spell(nodes)
   local letters = ''
   for _, node in ipairs(nodes) do
      letters = letters .. node.data
   end
   return letters
end

describe('a graph', function()
   it('knows its roots and leaves, which reversing exchanges', function()
      local g = build('ac bc cd ce')
      assert.are.same({ 'ab', 'de' }, { spell(g:roots()), spell(g:leaves()) })
      assert.are.equal('de', spell(g:reverse():roots()))
      assert.are.equal('ab', spell(g:clone():roots()))
   end)

   it('is walked depth first or breadth first, each node once', function()
      local _, named = build('ab ac bd cd')
      for walk, expected in pairs { dfs = 'dbca', bfs = 'abcd' } do
         local seen = {}
         named.a[walk](named.a, function(node) table.insert(seen, node) end)
         assert.are.equal(expected, spell(seen))
      end
      assert.are.equal(4, #named.a:graph().edges)
   end)

   it('sorts so that every edge points forwards', function()
      for _ = 1, 20 do
         local g, nodes, places = graph.Graph(), {}, {}
         for i = 1, 12 do
            nodes[i] = graph.Node(i)
         end
         for _ = 1, 20 do
            local from = torch.random(11)
            g:add(graph.Edge(nodes[from], nodes[torch.random(from + 1, 12)]))
         end
         for i, node in ipairs((g:topsort())) do
            places[node] = i
         end
         for _, edge in ipairs(g.edges) do
            assert.is_true(places[edge.from] < places[edge.to])
         end
      end
   end)

   it('finds cycles wherever they are', function()
      assert.is_false(build('ab ac bd cd'):hasCycle())
      for _, words in ipairs { 'aa', 'ab ba', 'ab bc cb cd', 'ab cd dc' } do
         assert.is_true(build(words):hasCycle())
         assert.raises(function() build(words):topsort() end, 'cycles')
      end
   end)

   it('refuses what is no edge or node', function()
      assert.raises(function() graph.Graph():add(3) end, 'expected an edge')
      assert.raises(function() graph.Graph():add(graph.Edge(1, 2)) end, 'must join nodes')
      assert.raises(function() graph.Node():add('x') end, 'expected a node')
      assert.raises(function() graph.dot({}) end, 'expected a graph')
   end)
end)

describe('graph.dot', function()
   it('keeps labels and titles as text', function()
      local g = graph.Graph()
      g:add(graph.Edge(graph.Node('"]; x -> y'), graph.Node('\\N &lt;')))
      local expected = [[
digraph G {
  node [shape=oval];
  labelloc="t"; label="two\nlines\\";
  n1 [label="Node1\n\"]; x -> y"];
  n2 [label="Node2\n\\N &amp;lt;"];
  n1 -> n2;
}
]]
      assert.are.equal(expected, graph.dot(g, 'two\nlines\\'))
   end)

   it('writes the text under any name, and has Graphviz draw it if that is installed', function()
      local folder = shell.folder { dot = '#!/bin/sh\necho "$1"; /bin/cat' }
      finally(function() paths.rmall(folder, 'yes') end)
      local name, read = folder .. "/it's $(a) name", require('pl.utils').readfile
      local script = ([[require 'graph'
         local g = graph.Graph()
         g:add(graph.Edge(graph.Node(1), graph.Node(2)))
         io.write(graph.dot(g, 'title', %q))]]):format(name)

      local text = shell.th({ '-e', script, env = 'PATH=' .. folder .. '/none' }).out
      assert.are.equal(text, read(name .. '.dot'))
      assert.is_false(paths.filep(name .. '.svg'))

      os.execute('chmod +x ' .. folder .. '/dot')
      shell.th { '-e', script, env = 'PATH=' .. folder }
      assert.are.equal('-Tsvg\n' .. text, read(name .. '.svg'))
      assert.raises(function() graph.dot(build('ab'), '', folder .. '/none/g') end, 'none/g.dot')
   end)
end)
