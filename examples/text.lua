---Text on its way into the examples from files, and out of them to a terminal.
local ffi = require 'ffi'

ffi.cdef [[
void *iconv_open(const char *to, const char *from);
size_t iconv(void *converter, const char **from, size_t *left, char **to, size_t *room);
int iconv_close(void *converter);
]]

local C = ffi.C --[[@as any]]
local BLOCK, OUT_OF_ROOM = 4096, 7 -- E2BIG
local MARKS = { ['\255\254'] = 'UTF-16LE', ['\254\255'] = 'UTF-16BE' }
local HAS_ZEROS = 'it has zero bytes, so it is binary, or UTF-16 without a byte-order mark'

local text = {}

---@return string converted as far as the first fault
---@return boolean isWhole
local function iconv(bytes, from, to)
   local converter, buffer, parts = C.iconv_open(to, from), ffi.new('char[?]', BLOCK), {}
   assert(ffi.cast('intptr_t', converter) ~= -1, 'the C library cannot convert ' .. from)
   local left = ffi.new('size_t[1]', #bytes)
   repeat
      local rest = ffi.new('const char *[1]', ffi.cast('const char *', bytes) + #bytes - left[0])
      local room = ffi.new('size_t[1]', BLOCK)
      C.iconv(converter, rest, left, ffi.new('char *[1]', { buffer }), room)
      local goesOn = left[0] > 0 and ffi.errno() == OUT_OF_ROOM
      parts[#parts + 1] = ffi.string(buffer, BLOCK - room[0])
   until not goesOn
   C.iconv_close(converter)
   return table.concat(parts), left[0] == 0
end

---By way of UTF-16, since from UTF-8 to itself iconv lets numbers beyond Unicode's pass.
local function toUtf8(bytes, encoding)
   local wide, isWhole = iconv(bytes, encoding, 'UTF-16LE')
   return iconv(wide, 'UTF-16LE', 'UTF-8'), isWhole
end

---Whether some bytes begin with the byte-order mark of UTF-16.
---@param bytes string
---@return boolean
function text.isUtf16(bytes) return MARKS[bytes:sub(1, 2)] ~= nil end

---UTF-8, or UTF-16 with a byte-order mark, as UTF-8 with no mark and with '\n' for each line end.
---@param bytes string
---@return string? decoded
---@return string? problem
---@return integer? line where the problem is
function text.decode(bytes)
   local encoding = MARKS[bytes:sub(1, 2)] or 'UTF-8'
   local decoded, isWhole = toUtf8(bytes, encoding)
   decoded = decoded:gsub('^\239\187\191', ''):gsub('\r\n?', '\n')
   if decoded:find('%z') then return nil, HAS_ZEROS end
   if isWhole then return decoded end
   return nil, 'it is not ' .. encoding, select(2, decoded:gsub('\n', '')) + 1
end

---A file's text, as `decode` gives it.
---@param path string
---@return string? decoded
---@return string? problem which names the file
function text.read(path)
   local file, problem = io.open(path, 'rb')
   if not file then return nil, problem end
   local bytes, line
   bytes, problem = file:read(BLOCK)
   -- The rest of a binary file may be huge, and would change nothing.
   if bytes and (text.isUtf16(bytes) or not bytes:find('%z')) then
      local rest
      rest, problem = file:read('*a')
      bytes = rest and bytes .. rest
   end
   file:close()
   if not problem then
      bytes, problem, line = text.decode(bytes or '')
   end
   if line then return nil, ('%s:%d: %s; save the file as UTF-8'):format(path, line, problem) end
   return bytes, problem and path .. ': ' .. problem
end

---Goes through the lines that are not blank: `for number, line in text.lines(decoded) do`.
---@param decoded string
---@return fun(): integer?, string
function text.lines(decoded)
   local following, number = (decoded .. '\n'):gmatch('([^\n]*)\n'), 0
   return function()
      for line in following do
         number = number + 1
         if line:find('%S') then return number, line end
      end
      return nil, ''
   end
end

---A text with U+FFFD for whatever a terminal would obey and not show, but for tabs and newlines.
---@param bytes string
---@return string
function text.printable(bytes)
   local UNKNOWN = '\239\191\189'
   if not select(2, toUtf8(bytes, 'UTF-8')) then bytes = bytes:gsub('[\128-\255]', UNKNOWN) end
   bytes = bytes:gsub('\r', ''):gsub('[%z\1-\8\11-\31\127]', UNKNOWN)
   return (bytes:gsub('\194[\128-\159]', UNKNOWN))
end

---Prints a piece of text at once.
---@param piece string
function text.write(piece)
   io.write(text.printable(piece))
   io.flush()
end

---Prints a line on stderr.
---@param format string
---@param ... any
function text.warn(format, ...) io.stderr:write(text.printable(format:format(...)), '\n') end

---Like `assert`, for a user's mistakes: it ends the program with a message and no traceback.
---@generic T
---@param value? T
---@param format string
---@param ... any
---@return T value
function text.insist(value, format, ...)
   if value then return value end
   text.warn(format, ...)
   os.exit(1)
end

---Insists that each of the named options is a whole number from 1 up.
---@param options table<string, any>
---@param ... string
function text.insistOnCounts(options, ...)
   for _, name in ipairs { ... } do
      local isCount = options[name] >= 1 and options[name] % 1 == 0
      text.insist(isCount, '--%s must be a whole number from 1 up', name)
   end
end

return text
