---The start of an .npy file: a sign, a version, a length, and a dictionary in Python's syntax.
local header = {}

local SIGN, LONGEST, ALIGNMENT = '\147NUMPY', 2 ^ 20, 64

---What a pattern captures of the value that follows a key.
local function field(text, key, pattern)
   local at = text:match('[\'"]' .. key .. '[\'"]%s*:%s*()')
   return at and text:match('^' .. pattern, at)
end

---@return any shape nil if it is not a tuple of sizes
local function shapeIn(text)
   local shape, sizes = {}, field(text, 'shape', '%(([^()]*)%)')
   for word in (sizes or '?'):gmatch('[^%s,]+') do
      local size = tonumber(word:match('^(%d+)L?$')) -- Python 2 marks its long integers.
      if not size or size >= 2 ^ 53 then return nil end
      shape[#shape + 1] = size
   end
   return shape
end

---@param range torch.internal.Range
---@return string? descr none if this is no array at all
---@return integer[] shape
---@return boolean isFortran
function header.read(range)
   if range:left() < #SIGN or range:readString(#SIGN) ~= SIGN then return nil, {}, false end
   local stream, what, major, minor = range.stream, range.what, range:readString(2):byte(1, 2)
   if major < 1 or major > 3 or minor ~= 0 then
      stream:refuse('%s has version %d.%d of the format, and 1 to 3 are read', what, major, minor)
   end
   local length = range:readCount(major == 1 and 2 or 4)
   if length > LONGEST then
      stream:refuse('%s has a header of %.0f bytes, and the limit is %d', what, length, LONGEST)
   end
   local text = range:readString(length)
   -- The fields of a structured type may have any names, so nothing else is looked for then.
   local fields = field(text, 'descr', '%b[]')
   if fields then return fields, {}, false end
   local descr, shape = field(text, 'descr', '[\'"]([^\'"]*)[\'"]'), shapeIn(text)
   local order = field(text, 'fortran_order', '%a+')
   if not (descr and shape and (order == 'True' or order == 'False')) then
      stream:refuse('%s has a damaged header: %q', what, text:sub(1, 120))
   end
   return descr, shape, order == 'True'
end

---@param descr string
---@param shape integer[]
---@return string
function header.encode(descr, shape)
   local sizes = {}
   for d, size in ipairs(shape) do
      sizes[d] = ('%.0f'):format(size)
   end
   local tuple = table.concat(sizes, ', ') .. (#shape == 1 and ',' or '')
   local text = ("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }"):format(descr, tuple)
   text = text .. (' '):rep(-(#SIGN + 4 + #text + 1) % ALIGNMENT) .. '\n'
   return SIGN .. string.char(1, 0, #text % 256, math.floor(#text / 256)) .. text
end

return header
