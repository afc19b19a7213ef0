---Reads the text of a captured graph. Its attributes are nearly Lua, and are evaluated as that.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local ir = {}

---@class nn.onnx.Result
---@field id integer
---@field dtype integer
---@field sizes { n: integer, [integer]: integer? } nil where one varies
---@field isUsed boolean
---@field source nn.onnx.Instruction

---@class nn.onnx.Instruction
---@field op string
---@field position integer from 0
---@field inputs (nn.onnx.Result|false)[]
---@field results nn.onnx.Result[]
---@field attributes string
---@field place? string

local function readResult(instruction, id, name, shape)
   local sizes = { n = 0 }
   for size in shape:gmatch('[%d?]+') do
      sizes.n = sizes.n + 1
      sizes[sizes.n] = tonumber(size)
   end
   local dtype = handles.typeNamed['torch.' .. name .. 'Tensor'].dtype
   return { id = id, dtype = dtype, sizes = sizes, isUsed = false, source = instruction }
end

local function readLine(line, position, values)
   local code, place = line:match('^(.-) at "(.*)"$')
   local defined, call = (code or line):match('^([%%%d, ]*)=? ?(.*)$')
   local op, inputs, attributes, types = call:match('^(%w+)([%%%d_, ]*)([^:]*)(.*)$')
   local instruction = { op = op, position = position, attributes = attributes, place = place }
   instruction.inputs, instruction.results = {}, {}
   for id in inputs:gmatch('[%d_]+') do
      table.insert(instruction.inputs, values[id] or false)
      if values[id] then values[id].isUsed = true end
   end
   local nextType = types:gmatch('(%w+)%[(.-)%]')
   for id in defined:gmatch('%d+') do
      values[id] = readResult(instruction, tonumber(id), nextType())
      table.insert(instruction.results, values[id])
   end
   return instruction
end

---@param graph any a THGraph *
---@return nn.onnx.Instruction[]
function ir.read(graph)
   local text, instructions, values = TH.C.TH_capturedText(graph), {}, {}
   TH.check(text ~= nil)
   for line in ffi.string(text):gmatch('[^\n]+') do
      table.insert(instructions, readLine(line, #instructions, values))
   end
   return instructions
end

---An instruction, for an error.
---@param instruction nn.onnx.Instruction
---@return string
function ir.describe(instruction)
   return instruction.op .. (instruction.place and ' at ' .. instruction.place or '')
end

local function nameItself(_, name) return name end

---An attribute that the text leaves out is nil.
---@param instruction nn.onnx.Instruction
---@param formulas table `size`, `count` and `floor`, which get the numbers of values
---@return table<string, any>
function ir.attributesOf(instruction, formulas)
   if not instruction.attributes:find('{') then return {} end
   local code = instruction.attributes:gsub('[%[%]%%]', { ['['] = '{', [']'] = '}', ['%'] = '' })
   formulas.inf, formulas.nan = math.huge, 0 / 0
   local environment = setmetatable(formulas, { __index = nameItself })
   return setfenv(assert(loadstring('return ' .. code)), environment)()
end

---A list among the attributes, of which the text may have left out all or the end.
---@param list? any[]
---@param count integer
---@return any[]
function ir.listOf(list, count)
   local whole = {}
   for i = 1, count do
      whole[i] = list and list[i] or 0
   end
   return whole
end

return ir
