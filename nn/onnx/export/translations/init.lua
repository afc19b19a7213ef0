---What each op of the IR is in ONNX. A translation gets the instruction's call and its inputs, and
---returns its results. Any op that has none, or that its translation declines, is lowered.
local ir = require 'nn.onnx.export.ir'
local update = require('pl.tablex').update

---One instruction, for its translation.
---@class nn.onnx.Call
---@field a table<string, any> the attributes, of which any number may be an `nn.onnx.Size`
---@field builder nn.onnx.Builder
---@field instruction nn.onnx.Instruction
---@field type string that in which its first result is computed
---@field declared string that which it has
---@field operands? string that of its floating inputs
---@field rank integer of its first result
---@field shape nn.onnx.Number[] the attribute, which the text omits if that result has the same
---@field valueOf table<nn.onnx.Result, nn.onnx.Value>

---@alias nn.onnx.Translation fun(c: nn.onnx.Call, ...: nn.onnx.Value): nn.onnx.Value, ...

local translations = {}

---@type table<string, nn.onnx.Translation>
translations.of = {}

---For an op whose translation takes only some calls: whether it takes this one. That is asked at
---each size, and must not depend on one that varies.
---@type table<string, fun(a: table, instruction: nn.onnx.Instruction, hasFreeSizes: boolean): any>
local takes = {}

---The ops that only move elements, so that their results need no rounding.
---@type table<string, true>
translations.moves = {}

for family in
   ('convolution draws elements layers pointwise pooling recurrent resample'):gmatch('%S+')
do
   local defined = require('nn.onnx.export.translations.' .. family)
   update(translations.of, defined.of)
   update(translations.moves, defined.moves or {})
   update(takes, defined.takes or {})
end

---Those that give a graph its structure.
local STRUCTURE = require 'torch.internal.setOf' 'input state output write check'

---@param instruction nn.onnx.Instruction
---@param hasFreeSizes boolean
---@return boolean
function translations.canSay(instruction, hasFreeSizes)
   local op = instruction.op
   if not takes[op] then return (STRUCTURE[op] or translations.of[op]) ~= nil end
   return takes[op](ir.attributesOf(instruction, {}), instruction, hasFreeSizes) and true or false
end

return translations
