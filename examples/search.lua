---Searches a folder's text files by meaning: th examples/search.lua FOLDER 'how do I pay?'
---
---It goes into the folders inside, but not through links to folders, and it passes over the names
---that begin with a dot.
local lfs = require 'lfs'
local transformers = require 'transformers'
local text = paths.dofile('text.lua')

local cmd = torch.CmdLine()
cmd:argument('folder', 'holds the text files')
cmd:argument('query', 'what to look for, in any words')
cmd:option('--model', 'sentence-transformers/all-MiniLM-L6-v2', 'a name on the hub, or a folder')
cmd:option('--top', 5, 'how many passages to print')
local options = cmd:parse(arg)
text.insistOnCounts(options, 'top')
text.insist(paths.dirp(options.folder), '%s is not a folder', options.folder)
text.insist(text.decode(options.query), 'the query is not UTF-8')
text.insist(options.query:find('%S'), 'the query is empty')

local embed = transformers.Embedder(options.model, { normalize = true })

---Whether the model reads all of a text. It would leave out the end of a longer one.
local function fits(passage) return #embed.tokenizer:encode(passage) <= embed.maxLength end

text.insist(fits(options.query), 'the query has more than %d tokens', embed.maxLength)
local query = embed(options.query)

-- Ranking. Only one batch and the best passages so far are kept.

---@class examples.Passage
---@field path string
---@field line integer where it begins
---@field text string
---@field score? number the cosine of its angle with the query

local BATCH = 32

---@type examples.Passage[], examples.Passage[]
local waiting, best = {}, {}

local function rankWaiting()
   if #waiting == 0 then return end
   local texts = {}
   for i, passage in ipairs(waiting) do
      texts[i] = passage.text
   end
   local scores = torch.mv(embed(texts), query)
   for i, passage in ipairs(waiting) do
      local place = #best + 1
      while place > 1 and best[place - 1].score < scores[i] do
         place = place - 1
      end
      passage.score = scores[i]
      table.insert(best, place, passage)
      best[options.top + 1] = nil
   end
   waiting = {}
end

-- Passages

-- In bytes. One vector says little about each part of a longer passage.
local LONGEST_PASSAGE, LONGEST_CHARACTER = 800, 4

-- Where to cut, if it can be done: after a sentence, after a word, or else between characters.
local CUTS = { '^.*[.!?]%s()', '^.*%s()', '^.*()[^\128-\191]' }

---The next piece of a paragraph, with at most `size` bytes.
local function pieceAt(paragraph, first, size)
   local window = paragraph:sub(first, first + size)
   if #window <= size then return window end
   for i, pattern in ipairs(CUTS) do
      local after = window:match(pattern)
      if after and (after > size / 2 or i == #CUTS) then
         return window:sub(1, math.min(after - 1, size))
      end
   end
end

---Cuts a paragraph into passages that fit the model, and ranks them.
local function addParagraph(path, line, paragraph)
   local first = paragraph:find('%S')
   while first do
      local size = LONGEST_PASSAGE
      local piece = pieceAt(paragraph, first, size)
      while #piece > LONGEST_CHARACTER and not fits(piece) do
         size = math.max(math.floor(#piece * 0.7), LONGEST_CHARACTER)
         piece = pieceAt(paragraph, first, size)
      end
      table.insert(waiting, { path = path, line = line, text = piece })
      if #waiting == BATCH then rankWaiting() end
      local following = paragraph:find('%S', first + #piece)
      line = line + select(2, paragraph:sub(first, following):gsub('\n', ''))
      first = following
   end
end

-- Files

local function addFile(path)
   local decoded, problem = text.read(path)
   if not decoded then return text.warn('%s (skipped)', problem) end
   local lines, start = {}, 1
   for number, line in text.lines(decoded) do
      if number > start + #lines then -- A blank line has ended the paragraph.
         addParagraph(path, start, table.concat(lines, '\n'))
         lines, start = {}, number
      end
      table.insert(lines, line)
   end
   addParagraph(path, start, table.concat(lines, '\n'))
end

local function addFolder(folder)
   local names = paths.dir(folder)
   if not names then return text.warn('%s: the folder cannot be read (skipped)', folder) end
   for _, name in ipairs(names) do
      local path = folder:gsub('/+$', '') .. '/' .. name
      if not name:find('^%.') then
         local kind = lfs.attributes(path, 'mode')
         if kind == 'file' or not kind then
            addFile(path)
         elseif lfs.symlinkattributes(path, 'mode') == 'directory' then
            addFolder(path)
         else
            local what = kind == 'directory' and 'link to a folder' or kind
            text.warn('%s: it is a %s (skipped)', path, what)
         end
      end
   end
end

addFolder(options.folder)
rankWaiting()
text.insist(best[1], '%s has no text to search', options.folder)
for _, passage in ipairs(best) do
   local words = passage.text:gsub('%s+', ' '):gsub(' $', '')
   text.write(passage.path:gsub('\n', ' '))
   text.write((':%d  %.3f\n   %s\n'):format(passage.line, passage.score, words))
end
