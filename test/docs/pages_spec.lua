local catalogue = require 'th.catalogue'
local dir = require 'pl.dir'
local markdown = require 'tools.manual.markdown'
local readfile = require('pl.utils').readfile
local reference = require 'th.reference'

local function withoutCode(text) return (text:gsub('```.-```', ''):gsub('`[^`]+`', '')) end

local function anchorsOf(path)
   local anchors = {}
   for heading in ('\n' .. readfile(path):gsub('```.-```', '')):gmatch('\n#+ ([^\n]+)') do
      anchors[heading:lower():gsub('[^%w _-]', ''):gsub(' +', '-')] = true
   end
   return anchors
end

local function guidesAnd(...)
   return require('pl.List')(dir.getallfiles('docs', '*.md')):extend { 'README.md', ... }
end

describe('the pages', function()
   it('link only to files and headings that exist', function()
      local broken = {}
      for _, page in ipairs(guidesAnd('CHANGELOG.md', 'CONTRIBUTING.md')) do
         for target in withoutCode(readfile(page)):gmatch('%]%(([^)%s]+)') do
            local file, anchor = target:match('^([^#]*)#?(.*)')
            local path = file == '' and page or paths.concat(paths.dirname(page), file)
            local exists = paths.filep(path) or paths.dirp(path)
            if
               not (target:find('^%a+:') or exists and (anchor == '' or anchorsOf(path)[anchor]))
            then
               table.insert(broken, page .. ': ' .. target)
            end
         end
      end
      assert.are.same({}, broken)
   end)

   it('name no internal module, unless they describe the source', function()
      local named = {}
      for _, page in ipairs(guidesAnd()) do
         local text = page == 'docs/architecture.md' and '' or readfile(page)
         for name in text:gmatch('[%w_./]*%f[%w]internal%f[%W][%w_./]*') do
            if name:find('[./]%w') then table.insert(named, page .. ': ' .. name) end
         end
      end
      assert.are.same({}, named)
   end)
end)

describe('the doc comments', function()
   it('have no stray backtick, fence or tag', function()
      local stray = {}
      for _, comment in ipairs(catalogue.read().comments) do
         local texts = { (reference.proseOf(comment)) }
         for _, kind in ipairs { 'subjects', 'param', 'return', 'field' } do
            for _, item in ipairs(comment[kind]) do
               table.insert(texts, item.text)
            end
         end
         for _, text in ipairs(texts) do
            local prose = text:gsub('`[^`]+`', '')
            if text:find('```') or prose:find('`') or prose:find('%f[%S]@%a') then
               table.insert(stray, ('%s:%d'):format(comment.path, comment.line))
            end
         end
      end
      assert.are.same({}, stray)
   end)
end)

describe('the Markdown of a doc comment', function()
   it(
      'keeps <, * and _ as text, outside code',
      function()
         assert.are.equal(
            'a \\* b \\* c &lt;d&gt; \\_e\\_ x\\[i\\](j) `f * g_`',
            markdown.of('a * b * c <d> _e_ x[i](j) `f * g_`')
         )
      end
   )

   it('makes no list or heading of a line that merely starts like one', function()
      assert.are.equal('weight \\* input', markdown.of('weight\n* input'))
      assert.are.equal('1\\. is \\#x\n\n\\+ y', markdown.of('1. is\n#x\n\n+ y'))
   end)

   it('keeps lists and indented code', function()
      assert.are.equal('Of:\n\n* a b\n    * c\n* d', markdown.of('Of:\n* a\n  b\n    * c\n - d'))
      assert.are.equal('As:\n\n```lua\na * b\nc\n```', markdown.of('As:\n\n    a * b\n    c'))
   end)

   it('links the code that has a target', function()
      local function link(code) return code == 'a' and 'page.md#a' or nil end
      assert.are.equal('[`a`](page.md#a), `b`', markdown.of('`a`, `b`', link))
   end)
end)
