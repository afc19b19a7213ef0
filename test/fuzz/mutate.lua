-- Damages bytes in the ways that find faults in readers.
local draw = require 'test.support.draw'
local ffi = require 'ffi'

local LONGEST = 2 ^ 14

local EDGES = { 0, 1, 2, 3, 4, 5, 16, 17, 255, 256, 65535, 65536, -1, -2, 2 ^ 27, 2 ^ 31 - 1 }
for _, power in ipairs { 31, 32, 40, 53, 61, 62 } do
   table.insert(EDGES, 2 ^ power)
   table.insert(EDGES, -2 ^ power)
end

local function place(bytes) return draw.integer(0, #bytes) end

local function splice(bytes, at, removed, added)
   return bytes:sub(1, at) .. added .. bytes:sub(at + removed + 1)
end

local function piece(bytes)
   local at = place(bytes)
   return bytes:sub(at + 1, at + 2 ^ draw.integer(0, 7))
end

local function overwrite(bytes, added) return splice(bytes, place(bytes), #added, added) end

local function edge(width) return ffi.string(ffi.new('int64_t[1]', draw.oneOf(EDGES)), width) end

-- Replaces the first match of `pattern` after a random place.
local function replace(bytes, pattern, added)
   local from, to = bytes:find(pattern, place(bytes) + 1)
   return from and splice(bytes, from - 1, to - from + 1, added) or bytes
end

local CHANGES = {
   function(bytes) return overwrite(bytes, string.char(draw.integer(0, 255))) end,
   function(bytes) return overwrite(bytes, string.char(draw.integer(0, 9))) end,
   function(bytes) return overwrite(bytes, edge(draw.oneOf { 2, 4, 8 })) end,
   function(bytes) return overwrite(bytes, edge(4):reverse()) end,
   function(bytes, other) return overwrite(bytes, piece(other)) end,
   function(bytes, other) return splice(bytes, place(bytes), 0, piece(other)) end,
   function(bytes) return splice(bytes, place(bytes), 0, piece(bytes):rep(draw.integer(1, 99))) end,
   function(bytes) return splice(bytes, place(bytes), 2 ^ draw.integer(0, 7), '') end,
   function(bytes) return bytes:sub(1, place(bytes)) end,
   function(bytes) return replace(bytes, '%d+', ('%.0f'):format(draw.oneOf(EDGES))) end,
   function(bytes) return replace(bytes, '%d+', tostring(draw.integer(0, 9))) end,
   function(bytes, other)
      return replace(bytes, '%f[%a][%w.]+', other:match('%f[%a][%w.]+', place(other) + 1) or '')
   end,
}

-- Makes a few changes to `bytes`, for some of which it takes pieces of `other`.
return function(bytes, other)
   for _ = 1, draw.oneOf { 1, 1, 1, 2, 2, 4 } do
      bytes = draw.oneOf(CHANGES)(bytes, other):sub(1, LONGEST)
   end
   return bytes
end
