---The stages through which tokens become text. Each passes on what is settled as soon as it is, and
---holds back what a later token could change.
local ffi = require 'ffi'
local library = require 'transformers.internal.tokenizer.library'

local stages = {}

---Starts a stage that passes strings to `emit`. Returns the function that takes them, and perhaps
---one to call after the last.
---@alias transformers.Stage fun(emit: fun(text: string)): fun(text: string), function?

local REPLACEMENT = '\239\191\189' -- U+FFFD

---@param text string
---@param old string which is not empty, and is no pattern
---@param new string
---@return string
---@return integer rest where the part of `text` after the last match begins
function stages.replace(text, old, new)
   local found, at = text:find(old, 1, true), 1
   if not found then return text, 1 end
   if not text:find(old, found + #old, true) then -- as in most tokens, and this needs no list
      return text:sub(1, found - 1) .. new .. text:sub(found + #old), found + #old
   end
   local pieces = {}
   while found do
      pieces[#pieces + 1] = text:sub(at, found - 1)
      at = found + #old
      found = text:find(old, at, true)
   end
   pieces[#pieces + 1] = text:sub(at)
   return table.concat(pieces, new), at
end

---Changes each token by itself.
---@param change fun(token: string, isFirst: boolean): string
---@return transformers.Stage
function stages.eachToken(change)
   return function(emit)
      local isFirst = true
      return function(token)
         emit(change(token, isFirst))
         isFirst = false
      end
   end
end

---Makes one token of all, at the end.
---@type transformers.Stage
function stages.gather(emit)
   local pieces, count = {}, 0
   local function push(piece)
      count = count + 1
      pieces[count] = piece
   end
   return push, function() emit(table.concat(pieces)) end
end

---Replaces a string in a text that comes in pieces.
---@param old string
---@param new string
---@return transformers.Stage
function stages.replacing(old, new)
   return function(emit)
      local held = ''
      local function push(piece)
         local text = held .. piece
         local replaced, rest = stages.replace(text, old, new)
         local count = math.min(#old - 1, #text - rest + 1)
         while count > 0 and text:sub(-count) ~= old:sub(1, count) do
            count = count - 1
         end
         held = old:sub(1, count)
         emit(replaced:sub(1, #replaced - count))
      end
      return push, function() emit(held) end
   end
end

---Drops up to `most` of a character from the start of a text that comes in pieces.
---@param character string
---@param most integer
---@return transformers.Stage
function stages.stripping(character, most)
   return function(emit)
      local left = most
      return function(piece)
         while left > 0 and piece:sub(1, #character) == character do
            piece, left = piece:sub(#character + 1), left - 1
         end
         if piece ~= '' then left = 0 end
         emit(piece)
      end
   end
end

local broken = ffi.new('size_t[1]') --[[@as any]]

---@return integer valid how many bytes after the first `skipped` are UTF-8
---@return integer broken the length of the ill-formed sequence that follows them, or 0
local function scan(C, bytes, skipped)
   local valid = tonumber(C.THTokenizer_validLength(bytes, #bytes, skipped, broken))
   local bad = tonumber(broken[0])
   ---@cast valid integer
   ---@cast bad integer
   return valid, bad
end

local Bytes = ffi.typeof('char[?]')
local room, roomSize = Bytes(256), 256

---The bytes that a token of a byte-level vocabulary spells. An added token may be plain text.
local function bytesOf(C, token)
   if #token > roomSize then
      room, roomSize = Bytes(#token), #token
   end
   local count = tonumber(C.THTokenizer_readBytes(token, #token, room))
   return count >= 0 and ffi.string(room, count) or token
end

---Joins the bytes that tokens spell, with U+FFFD for each ill-formed sequence.
---@type transformers.Stage
function stages.byteLevel(emit)
   local C, held = library(), ''
   local function push(token)
      local bytes, done = bytesOf(C, token), 0
      if held ~= '' then
         bytes, held = held .. bytes, ''
      end
      local valid, bad = scan(C, bytes, 0)
      if valid == #bytes then return emit(bytes) end
      while bad > 0 do
         emit(bytes:sub(done + 1, done + valid) .. REPLACEMENT)
         done = done + valid + bad
         valid, bad = scan(C, bytes, done)
      end
      emit(bytes:sub(done + 1, done + valid))
      held = bytes:sub(done + valid + 1)
   end
   return push, function() emit(held == '' and '' or REPLACEMENT) end
end

local BYTE_OF = {}
for byte = 0, 255 do
   BYTE_OF[('<0x%02X>'):format(byte)] = string.char(byte)
end

---Makes one token of each run of tokens such as <0x41>. If any of the run is not UTF-8, all its
---bytes become U+FFFD, and so it is held to its end.
---@type transformers.Stage
function stages.byteFallback(emit)
   local C, run = library(), {}
   local function finish()
      if not run[1] then return end
      local bytes = table.concat(run)
      run = {}
      if scan(C, bytes, 0) == #bytes then return emit(bytes) end
      for _ = 1, #bytes do
         emit(REPLACEMENT)
      end
   end
   local function push(token)
      if BYTE_OF[token] then
         run[#run + 1] = BYTE_OF[token]
      else
         finish()
         emit(token)
      end
   end
   return push, finish
end

return stages
