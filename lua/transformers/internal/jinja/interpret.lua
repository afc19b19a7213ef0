---Walks the syntax tree of a template, and gives the text that it makes.
local Loop = require 'transformers.internal.jinja.Loop'
local access = require 'transformers.internal.jinja.access'
local buffers = require 'string.buffer'
local builtins = require 'transformers.internal.jinja.builtins'
local filters = require 'transformers.internal.jinja.filters'
local globals = require 'transformers.internal.jinja.globals'
local limits = require 'transformers.internal.jinja.limits'
local operators = require 'transformers.internal.jinja.operators'
local printing = require 'transformers.internal.jinja.printing'
local tests = require 'transformers.internal.jinja.tests'
local text = require 'transformers.internal.jinja.text'
local values = require 'transformers.internal.jinja.values'

local fail, at, isTrue, kindOf = limits.fail, limits.at, values.isTrue, values.kindOf

---Variables by name. Under the key OUTER, which no name can be, is the scope around it.
---@alias jinja.Scope table<string|integer, jinja.Value>
local OUTER = 1

---@type table<string, fun(node: jinja.Node, scope: jinja.Scope): jinja.Value>
local EXPRESSIONS = {}

---Each may give 'break' or 'continue', for the loop around it.
---@type table<string, fun(node: jinja.Node, scope: jinja.Scope, out: string.buffer): string?>
local STATEMENTS = {}

local function within(scope)
   limits.spend(2)
   return { [OUTER] = scope }
end

---Evaluates a part of a node. What fails after that is the node's doing, and so has its line.
local function evaluate(part, scope, node)
   limits.descend()
   at(part.line)
   local value = EXPRESSIONS[part.type](part, scope)
   at(node.line)
   return limits.ascend(value)
end

local function evaluateAll(parts, scope, node)
   local results = {}
   for i, part in ipairs(parts) do
      results[i] = evaluate(part, scope, node)
   end
   return results
end

---@return string? jump
local function execute(body, scope, out)
   limits.descend()
   for _, node in ipairs(body) do
      at(node.line)
      local jump = STATEMENTS[node.type](node, scope, out)
      if jump then return limits.ascend(jump) end
   end
   return limits.ascend(nil)
end

local function textOf(body, scope)
   limits.spend(8)
   local out = buffers.new()
   execute(body, scope, out)
   return out:tostring()
end

-- Expressions

function EXPRESSIONS.constant(node) return node.value end

function EXPRESSIONS.variable(node, scope)
   local name = node.name
   while scope do
      if scope[name] ~= nil then return scope[name] end
      limits.spend(0.25)
      scope = scope[OUTER]
   end
   if globals[name] then return values.callable(globals[name]) end
   return values.undefined('%s is undefined', printing.brief(name))
end

function EXPRESSIONS.list(node, scope)
   return values.list(evaluateAll(node.items, scope, node), node.kind)
end

function EXPRESSIONS.dict(node, scope)
   local dict = values.dict()
   for _, entry in ipairs(node.entries) do
      values.put(dict, evaluate(entry.key, scope, node), evaluate(entry.value, scope, node))
   end
   return dict
end

function EXPRESSIONS.attribute(node, scope)
   return access.attribute(evaluate(node.subject, scope, node), node.name)
end

function EXPRESSIONS.item(node, scope)
   return access.item(evaluate(node.subject, scope, node), evaluate(node.key, scope, node))
end

function EXPRESSIONS.slice(node, scope)
   local parts = evaluateAll({ node.subject, node.start, node.stop, node.step }, scope, node)
   return access.slice(unpack(parts))
end

local function argumentsOf(node, scope)
   local arguments = evaluateAll(node.arguments, scope, node)
   return arguments, node.keywords and evaluate(node.keywords, scope, node)
end

function EXPRESSIONS.call(node, scope)
   local callee = values.defined(evaluate(node.subject, scope, node))
   if kindOf(callee) ~= 'function' then fail('%s cannot be called', kindOf(callee)) end
   return callee.call(argumentsOf(node, scope))
end

-- As in Jinja, one that is unknown does no harm in a branch that is not taken.
for what, family in pairs { filter = filters, test = tests } do
   EXPRESSIONS[what] = function(node, scope)
      local builtin = builtins.find(family, what, node.name)
      return builtins.apply(builtin, evaluate(node.subject, scope, node), argumentsOf(node, scope))
   end
end

function EXPRESSIONS.negation(node, scope)
   local operand = evaluate(node.operand, scope, node)
   return not isTrue(operand)
end

function EXPRESSIONS.sign(node, scope)
   local operand = values.defined(evaluate(node.operand, scope, node))
   if not values.toNumber(operand) then fail('%s cannot have a sign', kindOf(operand)) end
   return operators['*'](node.sign, operand)
end

function EXPRESSIONS.binary(node, scope)
   local value = evaluate(node.first, scope, node)
   for _, link in ipairs(node) do
      value = operators[link.operator](value, evaluate(link.operand, scope, link))
   end
   return value
end

function EXPRESSIONS.comparison(node, scope)
   local left = evaluate(node.first, scope, node)
   for _, link in ipairs(node) do
      local right = evaluate(link.operand, scope, link)
      if not operators[link.operator](left, right) then return false end
      left = right
   end
   return true
end

function EXPRESSIONS.logic(node, scope)
   local value = evaluate(node.first, scope, node)
   for _, link in ipairs(node) do
      if isTrue(value) == (link.operator == 'or') then break end
      value = evaluate(link.operand, scope, link)
   end
   return value
end

function EXPRESSIONS.conditional(node, scope)
   local chosen = isTrue(evaluate(node.condition, scope, node)) and node.value or node.otherwise
   if chosen then return evaluate(chosen, scope, node) end
   return values.undefined('a condition is false, and has no else')
end

function EXPRESSIONS.capture(node, scope) return textOf(node.body, within(scope)) end

-- Statements

local function assign(target, value, scope)
   limits.spend(1)
   if target.type == 'variable' then
      scope[target.name] = value
   elseif target.type == 'attribute' then
      local owner = evaluate(target.subject, scope, target)
      if kindOf(owner) ~= 'namespace' then
         fail('only the attributes of a namespace can be set, not those of %s', kindOf(owner))
      end
      values.put(owner, target.name, value)
   else
      local items, count = values.items(value), #target.items
      if #items ~= count then fail('%d values cannot be unpacked into %d', #items, count) end
      for i, item in ipairs(items) do
         assign(target.items[i], item, scope)
      end
   end
end

function STATEMENTS.text(node, _, out) text.write(out, node.text) end

function STATEMENTS.print(node, scope, out)
   text.write(out, printing.str(evaluate(node.value, scope, node)))
end

-- `generation` marks the assistant's words for training, and leaves the text as it is.
STATEMENTS.filter, STATEMENTS.generation = STATEMENTS.print, STATEMENTS.print

function STATEMENTS.set(node, scope)
   local value = evaluate(node.value, scope, node)
   assign(node.target, value, scope)
end

STATEMENTS['if'] = function(node, scope, out)
   for _, branch in ipairs(node) do
      if isTrue(evaluate(branch.condition, scope, node)) then
         return execute(branch.body, scope, out)
      end
   end
   return execute(node.otherwise, scope, out)
end

STATEMENTS['for'] = function(node, scope, out)
   local function scopeFor(item)
      local inner = within(scope)
      at(node.line)
      assign(node.target, item, inner)
      return inner
   end
   local function accepts(item) return isTrue(evaluate(node.condition, scopeFor(item), node)) end
   local loop =
      Loop.new(values.items(evaluate(node.items, scope, node)), node.condition and accepts)
   local hasFinishedOne = false -- Jinja runs `else` unless the body has run to its end.
   for item in loop.advance, loop do
      local inner = scopeFor(item)
      inner.loop = loop
      local jump = execute(node.body, inner, out)
      if jump == 'break' then break end
      hasFinishedOne = hasFinishedOne or not jump
   end
   return not hasFinishedOne and execute(node.otherwise, within(scope), out) or nil
end

STATEMENTS['break'] = function(node) return node.type end
STATEMENTS.continue = STATEMENTS['break']

function STATEMENTS.macro(node, scope)
   local signature = node.signature
   scope[signature.name] = values.callable(function(arguments, keywords)
      local inner, matched = within(scope), builtins.match(signature, arguments, keywords)
      for i, parameter in ipairs(signature) do
         local value = matched[i]
         if value == nil and parameter.default then
            value = evaluate(parameter.default, inner, node)
         elseif value == nil then
            value = values.undefined('%s was not given', printing.brief(parameter.name))
         end
         inner[parameter.name] = value
      end
      return textOf(node.body, inner)
   end)
end

---@param body jinja.Node[]
---@param variables table<string, jinja.Value>
---@return string
return function(body, variables) return textOf(body, within(variables)) end
