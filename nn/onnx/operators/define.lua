---How an operator is declared: by its signature in ONNX's specification, and a function of ops.
---
---    operator('Trilu', { 'x k:number?', upper = flag(1) }, function(a, x, k) ... end)
---
---The function gets the attributes and then the inputs. If the inputs end in `...` it gets a list
---of them instead. With those, or with any number of `outputs`, it also gets the frame, and returns
---a list.
local format = require 'nn.onnx.internal.format'
local options = require 'torch.internal.options'

---@class nn.onnx.Input
---@field name string
---@field kind string a 'tensor'; one that is 'fixed' in training, or of which only the 'sizes'
---matter; a 'setting', whose values are read; those values as a 'list' or a 'number'; an 'operand',
---which is a number if it is a floating constant; a 'sequence'; or 'any' value
---@field isOptional boolean by a `?`
---@field wasAttribute boolean by a `@`, in earlier opsets

---@class nn.onnx.Attribute
---@field kind torch.OptionKind|{ field?: string }
---@field default? any
---@field isRequired? boolean

---@class nn.onnx.Operator
---@field inputs nn.onnx.Input[]|{ isVariadic: boolean }
---@field attributes table<string, nn.onnx.Attribute>
---@field since integer the first opset in which it has this meaning
---@field outputs number the most that it gives
---@field check? fun(attributes: table, node: nn.onnx.Node, producer: string) refuses a node at
---loading, or completes it
---@field run function

local define = {}

---@type table<string, nn.onnx.Operator>
define.all = {}

local function readInputs(signature)
   local inputs = { isVariadic = signature:find('%.%.%.') ~= nil }
   for word in signature:gmatch('%S+') do
      table.insert(inputs, {
         name = word:match('[%w_]+'),
         kind = word:match(':(%a+)') or 'tensor',
         isOptional = word:find('?', 1, true) ~= nil,
         wasAttribute = word:find('@', 1, true) ~= nil,
      })
   end
   return inputs
end

---@param name string
---@param about table|string the inputs, and by name the attributes, `since`, `outputs` and `check`
---@param run function
function define.operator(name, about, run)
   about = type(about) == 'string' and { about } or about --[[@as table]]
   local operator = { inputs = readInputs(about[1]), attributes = {}, since = 1, outputs = 1 }
   for key, value in pairs(about) do
      if type(value) == 'table' then
         operator.attributes[key] = value
      elseif key ~= 1 then
         operator[key] = value
      end
   end
   define.all[name], operator.run = operator, run
end

-- Attributes. Each function takes the default, if there is one.

local function declarer(kind)
   return function(default) return { kind = kind, default = default } end
end

local FLAG = options.numbers('0 or 1', function(v) return v == 0 or v == 1 end)
FLAG.convert = function(v) return v == 1 end

local SMALL = options.numbers(
   'a whole number below 2^31',
   function(v) return v % 1 == 0 and math.abs(v) < 2 ^ 31 end
)
local POSITIVE = options.numbers('from 1 up', function(v) return SMALL.accepts(v) and v > 0 end)

local TYPE = {
   text = 'one of the types that are supported',
   accepts = function(v) return type(v) == 'number' and (format.TYPES[v] or {}).dtype ~= nil end,
   convert = function(v) return format.TYPES[v].name end,
   show = function(v) return (format.TYPES[v] or {}).name end,
}

define.int, define.ints = declarer(SMALL), declarer(options.listOf(SMALL))
define.positive, define.positives = declarer(POSITIVE), declarer(options.listOf(POSITIVE))
define.float, define.floats = declarer(options.number), declarer(options.listOf(options.number))
define.text, define.texts = declarer(options.text), declarer(options.listOf(options.text))
define.position, define.flag, define.type = declarer(options.number), declarer(FLAG), declarer(TYPE)
define.tensor = declarer { text = 'a tensor', field = 't' }
define.graph = declarer { text = 'a graph', field = 'g' }

---One of some strings or numbers, of which the first is the default.
---@param ... string|integer
---@return nn.onnx.Attribute
function define.choice(...)
   local allowed = {}
   for _, value in ipairs { ... } do
      allowed[value] = true
   end
   local text = 'one of ' .. table.concat({ ... }, ', ')
   return { kind = { text = text, accepts = function(v) return allowed[v] end }, default = ... }
end

---@param attribute nn.onnx.Attribute
---@return nn.onnx.Attribute
function define.required(attribute) return { kind = attribute.kind, isRequired = true } end

---The dtype for the value of a `type` attribute.
---@param name string
---@return integer
function define.dtypeOf(name) return format.TYPES[name].dtype end

return define
