-- Feeds a reader damaged files. It may read one or refuse it, but it must not crash or stumble into
-- one of Lua's own errors. An input that gets a new answer is kept, to be damaged further.
local draw = require 'test.support.draw'
local mutate = require 'test.fuzz.mutate'
local writefile = require('pl.utils').writefile

local MOST_INPUTS = 3000

---@class test.fuzz.Format
---@field seeds fun(folder: string): string[] sound inputs
---@field read fun(input: string, folder: string): string? may name the kind of thing that it read
---@field mutate? fun(input: string, other: string): string

local function isAccident(message)
   return message:find('attempt to %a+ ') or message:find("bad argument #%d+ to '")
end

-- The message without what it quotes from the input.
local function kindOf(message)
   return (message:gsub('%b""', ''):gsub("%b''", ''):gsub('<.*', ''):gsub('[%dx-]+', ''))
end

-- Tries inputs for as long as `goOn(count)` is true, and returns how many it tried, how many of
-- those were read, and how many kinds of answer there were. The latest is in the file `input`.
---@param format test.fuzz.Format
---@param folder string
---@param goOn fun(count: integer): boolean
return function(format, folder, goOn)
   local seeds, inputs, answers = format.seeds(folder), {}, {}
   local tried, accepted, kinds = 0, 0, 0
   for i, seed in ipairs(seeds) do
      assert(writefile(folder .. '/input', seed, true))
      inputs[i], answers[format.read(seed, folder) or ''] = seed, true
   end
   while goOn(tried) do
      local parent = draw.oneOf(draw.boolean() and seeds or inputs)
      local input = (format.mutate or mutate)(parent, draw.oneOf(seeds))
      assert(writefile(folder .. '/input', input, true))
      local ok, answer = pcall(format.read, input, folder)
      if not ok and isAccident(answer) then error(folder .. '/input: ' .. answer, 0) end
      answer = ok and (answer or '') or kindOf(answer)
      tried, accepted = tried + 1, accepted + (ok and 1 or 0)
      if not answers[answer] then
         answers[answer], kinds = true, kinds + 1
         inputs[#inputs < MOST_INPUTS and #inputs + 1 or draw.integer(1, #inputs)] = input
      end
   end
   return tried, accepted, kinds
end
