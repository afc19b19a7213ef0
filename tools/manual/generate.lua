---Writes the source of the site: the guides of docs/, and the reference. In both, a public name in
---backticks becomes a link to its entry.
---
---    th tools/manual/generate.lua FOLDER
package.path = './?.lua;' .. package.path

local catalogue = require 'th.catalogue'
local cjson = require 'cjson'
local dir = require 'pl.dir'
local markdown = require 'tools.manual.markdown'
local output = require 'torch.io.output'
local utils = require 'pl.utils'

require('torch.internal.cuda').askForStandIn()

local root = assert(arg[1], 'usage: th tools/manual/generate.lua FOLDER')
local pages = require 'tools.manual.pages'()

local pageOf = {}
for _, page in ipairs(pages) do
   for _, listing in ipairs(page.listings) do
      pageOf[listing.name] = page.path
   end
end

local function write(path, text)
   dir.makepath(paths.dirname(root .. '/' .. path))
   output.replace(root .. '/' .. path, text, 'manual')
end

local function anchorOf(name) return (name:gsub('_', '-')) end

---@param from string the path of the page that has the links
---@param own? string the name whose entry has them
---@return fun(code: string): string?
local function linker(from, own)
   local up = ('../'):rep(select(2, from:gsub('/', '')))
   return function(code)
      local name = code:gsub(':', '.'):gsub('^F%.', 'nn.functional.')
      if name == own or not pageOf[name] then return nil end
      return ('%s%s#%s'):format(up, pageOf[name], anchorOf(name))
   end
end

---@param listing manual.Listing
local function titleOf(listing)
   local owner, member = listing.name:match('^(.*)%.([^.]+)$')
   local title = listing.name
   if member:find('^__') then
      title = listing.entry.description:match('`(.-)`')
   elseif owner == 'torch.Tensor' then
      title = 'Tensor:' .. member
   elseif listing.owner then
      local isMethod = (listing.entry.signatures[1] or ''):find('^[%w.]+:%w')
      title = owner:match('[^.]+$') .. (isMethod and ':' or '.') .. member
   end
   return title
end

---@param listing manual.Listing
local function headingOf(listing)
   local level = listing.owner and '###' or '##'
   local title, anchor = titleOf(listing), anchorOf(listing.name)
   local label = title:find('^[%w_.:]+$')
      and (" data-toc-label='%s'"):format(title:match('[%w_]+$'))
   return ('%s %s { #%s%s }'):format(level, markdown.of(title), anchor, label or '')
end

---@param listing manual.Listing
---@return string markdown
---@return string[] texts what the page must show
local function rendered(listing, page)
   local entry, link = listing.entry, linker(page.path, listing.name)
   local text, signatures = entry.text, table.concat(entry.signatures, '\n')
   if entry.name ~= listing.name and pageOf[entry.name] then
      text, signatures = ('The same as `%s`.'):format(entry.name), ''
   elseif listing.name:find('__$') then
      signatures = ''
   end
   local class = catalogue.read().classes[listing.name]
   if class and pageOf[class.parent] then
      text = ('%s\n\nIt inherits from `%s`.'):format(text, class.parent)
   end
   local parts = { headingOf(listing) }
   if signatures ~= '' then table.insert(parts, markdown.fenced(signatures, '{ .text .call }')) end
   table.insert(parts, markdown.of(text, link))
   local example = entry.example
   local isShared = #entry.comment.subjects > 1
   if
      example
      and isShared
      and not example:find('%f[%w]' .. listing.name:match('[^.]+$') .. '%(')
   then
      example = nil
   end
   if example then table.insert(parts, markdown.fenced(example, 'lua')) end
   return table.concat(parts, '\n\n'), { signatures, markdown.plain(text), example }
end

---A table of the pages of a package, and of the names on each.
local function contentsOf(home)
   local rows = { '| Topic | Names |', '|---|---|' }
   for _, page in ipairs(pages) do
      if page.package == home.package and page ~= home then
         local links = {}
         for _, listing in ipairs(page.listings) do
            if not listing.owner then
               local title = titleOf(listing):gsub('^nn%.functional%.', ''):gsub('^%l+%.', '')
               local short = markdown.of((title:gsub('^Tensor:', 'x:')))
               table.insert(links, ('[%s](%s)'):format(short, linker(home.path)(listing.name)))
            end
         end
         table.sort(links, function(a, b) return a:lower() < b:lower() end)
         local topic = ('[**%s**](%s)'):format(page.title, paths.basename(page.path))
         table.insert(rows, ('| %s | %s |'):format(topic, table.concat(links, ', ')))
      end
   end
   return #rows > 2 and table.concat(rows, '\n') or ''
end

---@param page manual.Page
---@return table summary for the navigation, and for the check of the site
local function writePage(page)
   local introduction = page.introduction or ''
   local parts = { '# ' .. page.title, markdown.of(introduction, linker(page.path)) }
   local texts = { markdown.plain(introduction) }
   if page.title == page.package then table.insert(parts, contentsOf(page)) end
   for _, listing in ipairs(page.listings) do
      local text, shown = rendered(listing, page)
      table.insert(parts, text)
      table.move(shown, 1, #shown, #texts + 1, texts)
   end
   write(page.path, table.concat(parts, '\n\n') .. '\n')
   return { package = page.package, title = page.title, path = page.path, texts = texts }
end

---Links the names in a line of a guide. A link to a file outside docs/ keeps only its text.
local function linkedLine(line, link)
   line = line:gsub('%[([^%]]*)%]%(%.%./[^)]*%)', '%1')
   return (
      line:gsub('(%[?)`([^`]+)`(%]?)', function(before, code, after)
         local target = before == '' and after == '' and link(code)
         return target and ('[`%s`](%s)'):format(code, target)
      end)
   )
end

local function copyGuide(path)
   local text = assert(utils.readfile('docs/' .. path, true))
   if path:find('%.md$') then
      local inCode, link = false, linker(path)
      text = text:gsub('[^\n]+', function(line)
         if line:find('^%s*```') then inCode = not inCode end
         if not inCode and not line:find('^#') then return linkedLine(line, link) end
      end)
   end
   write(path, text)
end

local function writeFrontPage()
   local rows = { '# Reference\n', '| Package | |', '|---|---|' }
   for _, page in ipairs(pages) do
      if page.title == page.package then
         local summary = markdown.of(markdown.blocks(page.introduction)[1].text)
         table.insert(rows, ('| [%s](../%s) | %s |'):format(page.title, page.path, summary))
      end
   end
   write('reference/index.md', table.concat(rows, '\n') .. '\n')
end

writeFrontPage()
for _, path in ipairs(dir.getallfiles('docs')) do
   copyGuide(path:match('docs/(.*)'))
end
local summaries = {}
for i, page in ipairs(pages) do
   summaries[i] = writePage(page)
end
write('.reference.json', cjson.encode(summaries))
