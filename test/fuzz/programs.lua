-- Programs in the IR, and changes to them that keep to its grammar, so that they reach the checks
-- of the ops, the passes and the kernels.
local TH = require 'torch.internal.TH'
local draw = require 'test.support.draw'
local ffi = require 'ffi'
local readfile = require('pl.utils').readfile

local C = TH.C

local programs = {}

-- The text as TH prints it after some passes.
function programs.print(text, passes)
   local graph = TH.call(C.TH_optimizeText, text, passes)
   local printed = ffi.string(C.TH_graphText(graph, false))
   C.TH_freeGraph(graph)
   return printed
end

-- A program and its backward pass, whose requests to the host become inputs and outputs.
function programs.withBackward(text)
   return (
      programs
         .print(text, 'differentiate')
         :gsub('host {need=outputSeed.-}', 'input')
         :gsub('%%%d+ = host (%%%d+)[^\n]*', 'output %1')
         :gsub('tracked=true', 'tracked=false')
   )
end

-- Without the types that follow from others, a change to a source is not refused for their sake.
local function loosened(printed)
   for line in printed:gmatch('[^\n]* : [^\n]*') do
      local from, to = printed:find(line, 1, true)
      local shorter = printed:sub(1, from - 1) .. line:match('(.*) : ') .. printed:sub(to + 1)
      local ok, again = pcall(programs.print, shorter)
      if ok and again == programs.print(printed) then printed = shorter end
   end
   return printed
end

local seeds, ops, attributes

-- The programs of seeds.ir, and what the passes and differentiation make of each.
function programs.seeds()
   if seeds then return seeds end
   seeds, ops, attributes = {}, {}, {}
   for text in (readfile('test/fuzz/seeds.ir') .. '\n'):gmatch('(%%.-\n)\n') do
      local fused = programs.print(text, 'group,foldNorm,fuse,nhwc,pack,chain')
      local backward = text:find('tracked') and programs.withBackward(text)
      table.insert(seeds, text)
      if fused ~= programs.print(text) then table.insert(seeds, loosened(fused)) end
      if backward then table.insert(seeds, loosened(backward)) end
   end
   local all = table.concat(seeds)
   for name in all:gmatch(' = (%a%w*)') do
      table.insert(ops, name)
   end
   for name in readfile('TH/include/TH/pointwise.def'):gmatch('\nTH_ROW%((%w+)') do
      table.insert(ops, name)
   end
   for attribute in all:gmatch('%a+=%a+') do
      table.insert(attributes, attribute)
   end
   return seeds
end

local NUMBERS =
   { 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 33, -1, -2, 2 ^ 31 - 2, 2 ^ 40, 2 ^ 60 }
local TYPES = {}
for name in ('Byte Char Short Int Long Half BFloat16 Float Double Double'):gmatch('%w+') do
   table.insert(TYPES, name)
end
local NUMBER, TYPE = '%f[%%%d-]%-?%d+', '%u%l+%f[[]'

local function number() return ('%.0f'):format(draw.oneOf(NUMBERS)) end

local function matchesOf(text, pattern)
   local matches = {}
   for match in text:gmatch(pattern) do
      table.insert(matches, match)
   end
   return matches
end

local function anyMatch(text, pattern) return draw.oneOf(matchesOf(text, pattern)) or '' end

-- Replaces one match of a pattern by what `change` makes of it.
local function changeOne(text, pattern, change)
   local left = draw.integer(1, #matchesOf(text, pattern))
   return (
      text:gsub(pattern, function(...)
         left = left - 1
         return left == 0 and change(...)
      end)
   )
end

-- Replaces all the matches that equal one of them, so that sizes or types still agree.
local function changeAlike(text, pattern, new)
   local old = anyMatch(text, pattern)
   return (text:gsub(pattern, function(match) return match == old and new end))
end

-- Has a source give its shape in another layout: repeated, with gaps, or in another order.
local function restride(sizes)
   local strides = sizes:gsub('%d+', function() return draw.oneOf { 1, 2, 2, 3, 4, 7, 25 } end)
   return strides:gsub('x', ',')
end

local function fresh() return '%n' .. draw.integer(1, 1e6) end

local CHANGES = {
   function(text) return changeOne(text, NUMBER, number) end,
   function(text) return changeOne(text, NUMBER, number) end,
   function(text) return changeAlike(text, NUMBER, number()) end,
   function(text) return changeAlike(text, NUMBER, number()) end,
   function(text)
      return changeOne(text, TYPE, function() return draw.oneOf(TYPES) end)
   end,
   function(text) return changeAlike(text, TYPE, draw.oneOf(TYPES)) end,
   function(text)
      return changeOne(text, 'x%d+', function(size) return draw.oneOf { '', size .. size } end)
   end,
   function(text)
      return changeAlike(
         text,
         '%[[%dx]+%]',
         draw.oneOf { '[]', '[0]', '[1]', '[2x3]', '[1x1x1x1]' }
      )
   end,
   function(text)
      return changeOne(text, '= %w+', function() return '= ' .. draw.oneOf(ops) end)
   end,
   function(text)
      return changeOne(text, '= input', function() return '= state' end)
   end,
   function(text)
      return changeOne(
         text,
         '= %a+ : ',
         function()
            return '= '
               .. draw.oneOf { 'full {value=1}', 'constant', 'input', 'state {tracked=true}' }
               .. ' : '
         end
      )
   end,
   function(text)
      return changeOne(
         text,
         '= [is][nt][pa][ut][te] [^:\n]*: (%a+%b[])',
         function(kind)
            return ('= state {stride=%s%s} : %s'):format(
               restride(kind:match('%b[]')),
               draw.oneOf { '', ', tracked=true', ', exposed=true' },
               kind
            )
         end
      )
   end,
   function(text)
      return changeOne(
         text,
         ' %%%w+',
         function() return ' ' .. draw.oneOf { '_', anyMatch(text, '%%%w+') } end
      )
   end,
   function(text)
      return changeOne(
         text,
         ', [%%_]%w*',
         function(operand) return draw.oneOf { '', operand .. operand } end
      )
   end,
   function(text)
      return changeOne(text, ' _', function() return ' ' .. anyMatch(text, '%%%w+') end)
   end,
   function(text)
      return changeOne(text, '=true', function() return '=false' end)
   end,
   function(text)
      return changeOne(text, '}', function() return ', ' .. draw.oneOf(attributes) .. '}' end)
   end,
   function(text)
      return changeOne(
         text,
         '=[%d.e-]+',
         function() return '=' .. draw.oneOf { 'nan', 'inf', '-1e300', '0.5' } end
      )
   end,
   function(text)
      return changeOne(text, '[^\n]*\n', function(line) return draw.oneOf { '', line .. line } end)
   end,
   -- A call from another program, on values of this one.
   function(text, other)
      local results, call = anyMatch(other, '[^\n]* = %w+ %%[^\n]*'):match('(.*) = (.*)')
      if not results then return text end
      results = results:gsub('%%%w+', fresh)
      call = call:gsub('%%%w+', function() return anyMatch(text, '%%%w+') end)
      return ('%s%s = %s\noutput %s\n'):format(text, results, call, results:match('%%%w+'))
   end,
   function(text) return text .. 'output ' .. anyMatch(text, '%%%w+') .. '\n' end,
}

-- Makes a few changes to `text`, for some of which it borrows from `other`.
function programs.mutate(text, other)
   for _ = 1, draw.oneOf { 1, 1, 2, 2, 3, 5 } do
      text = draw.oneOf(CHANGES)(text, other)
   end
   return text
end

return programs
