---Usage: luajit tools/tidy-commands.lua FROM TO
---
---Copies the compile commands that clang-tidy should follow, and prints the names of their files.
---A kernel is built for a dozen types and instruction sets, but two of them reach nearly all lines.
---The checks are for C, so the CUDA back end is left to its compilers' warnings.
local cjson = require 'cjson'

local from, to = arg[1], arg[2]

local input = assert(io.open(from))
local text = input:read('*a')
input:close()

local floating = text:find('THCPU_VARIANT=float_avx2') and 'float_avx2' or 'float_baseline'
local kept, listed = {}, {}
for _, entry in ipairs(cjson.decode(text)) do
   local variant = entry.command:match('THCPU_VARIANT=(%S+)')
   local chosen = not variant or variant == floating or variant == 'long_baseline'
   if chosen and entry.file:match('%.c$') then
      entry.command = entry.command:gsub(' %-fno%-fat%-lto%-objects', '') -- which only GCC knows
      table.insert(kept, entry)
      if not listed[entry.file] then print(entry.file) end
      listed[entry.file] = true
   end
end

local output = assert(io.open(to, 'w'))
assert(output:write(cjson.encode(kept)))
assert(output:close())
