---A huge tensor or storage as text: its corners, in Torch7's layout.
local torch = require 'torch'

local EDGE, EDGE_SLICES, GAP = 3, 2, '...'

---The first and the last few of `count` positions, with GAP for those between.
---@return (integer|string)[]
local function ends(count, edge)
   local positions = {}
   for i = 1, math.min(count, 2 * edge + 1) do
      local isWhole = count <= 2 * edge + 1 or i <= edge
      positions[i] = isWhole and i or i == edge + 1 and GAP or count - (2 * edge + 1 - i)
   end
   return positions
end

---Adds a matrix to `lines`, each row as a list of numbers and gaps.
local function addMatrix(lines, height, width, at)
   for _, i in ipairs(ends(height, EDGE)) do
      local row = {}
      for column, j in ipairs(ends(width, EDGE)) do
         row[column] = (i == GAP or j == GAP) and GAP or at(i, j)
      end
      table.insert(lines, row)
   end
end

---Adds the nth matrix of x under its position. The first index changes fastest.
local function addSlice(lines, x, n)
   local position, rest = {}, n - 1
   for d = 1, x:dim() - 2 do
      position[d], rest = rest % x:size(d) + 1, math.floor(rest / x:size(d))
   end
   if #position > 0 then
      table.insert(lines, ('(%s,.,.) = '):format(table.concat(position, ',')))
      x = x[position]
   end
   addMatrix(lines, x:size(1), x:size(2), function(i, j) return x[i][j] end)
end

---One format for all the numbers in `lines`.
---@return string
local function formatFor(lines)
   local largest, whole = 0, true
   for _, line in ipairs(lines) do
      for _, cell in ipairs(type(line) == 'table' and line or {}) do
         if cell ~= GAP and math.abs(cell) < math.huge then
            largest, whole = math.max(largest, math.abs(cell)), whole and cell % 1 == 0
         end
      end
   end
   if whole and largest < 1e9 then return '%' .. math.max(#tostring(largest) + 1, 4) .. '.0f' end
   if largest >= 1e5 or largest < 1e-2 then return '%11.4e' end
   return '%' .. #tostring(math.floor(largest)) + 6 .. '.4f'
end

---@param x any a tensor or a storage
---@return string
return function(x)
   if torch.isTypeOf(x, 'torch.GlobalTensor') then return tostring(x) end
   local lines, isStorage = {}, torch.isStorage(x)
   local sizes = isStorage and { x:size() } or x:size():totable()
   local tracking = not isStorage and x:requiresGrad() and ', tracked for gradients' or ''
   x = isStorage and x or x:detach()
   if #sizes == 1 then
      addMatrix(lines, sizes[1], 1, function(i) return x[i] end)
   else
      for _, n in ipairs(ends(x:nElement() / (x:size(-2) * x:size(-1)), EDGE_SLICES)) do
         if #lines > 0 then table.insert(lines, '') end
         if n == GAP then
            table.insert(lines, GAP)
         else
            addSlice(lines, x, n)
         end
      end
   end
   local format = formatFor(lines)
   local gap = ('%' .. #format:format(0) .. 's'):format(GAP)
   for i, line in ipairs(lines) do
      if type(line) == 'table' then
         for j, cell in ipairs(line) do
            line[j] = cell == GAP and gap or format:format(cell)
         end
         lines[i] = table.concat(line, ' ')
      end
   end
   local kind, size = torch.type(x), table.concat(sizes, 'x')
   return ('%s\n[%s of size %s%s]\n'):format(table.concat(lines, '\n'), kind, size, tracking)
end
