---Parses expressions, with Jinja's precedence: a filter binds tighter than any binary operator.
local limits = require 'transformers.internal.jinja.limits'
local placesOf = require 'transformers.internal.jinja.placesOf'
local values = require 'transformers.internal.jinja.values'

local expressions = {}

local expression

-- Operands

-- stylua: ignore
local CONSTANTS = {
   ['true'] = true, True = true, ['false'] = false, False = false,
   none = values.NONE, None = values.NONE,
}

local function constant(cursor, value) return cursor:node('constant', { value = value }) end

local function entry(cursor)
   local key = expression(cursor)
   cursor:expect(':')
   return { key = key, value = expression(cursor) }
end

---@param cursor jinja.Cursor
---@return jinja.Node
local function primary(cursor)
   local type = cursor.token.type
   if type == 'name' then
      local name = cursor:advance()
      if CONSTANTS[name] ~= nil then return constant(cursor, CONSTANTS[name]) end
      return cursor:node('variable', { name = name })
   elseif type == 'number' then
      return constant(cursor, cursor:advance())
   elseif type == 'string' then
      local parts = {}
      while cursor.token.type == 'string' do
         table.insert(parts, (cursor:advance()))
      end
      return constant(cursor, table.concat(parts))
   elseif cursor:accept('[') then
      return cursor:node('list', { kind = 'list', items = cursor:listUntil(']', expression) })
   elseif cursor:accept('{') then
      return cursor:node('dict', { entries = cursor:listUntil('}', entry) })
   end
   if not cursor:accept('(') then cursor:refuse('an expression') end
   if cursor:accept(')') then return cursor:node('list', { kind = 'tuple', items = {} }) end
   local inner = expressions.tuple(cursor)
   cursor:expect(')')
   return inner
end

-- What follows an operand

---Gives a node the `arguments` and the `keywords` that follow in parentheses, if any do.
---@param cursor jinja.Cursor
---@param node jinja.Node
local function withArguments(cursor, node)
   node.arguments = {}
   if not cursor:accept('(') then return node end
   cursor:listUntil(')', function()
      if cursor:word() == '*' or cursor:word() == '**' then
         limits.fail('unpacking arguments with %s is not supported', cursor:advance())
      elseif cursor:word(1) == '=' then
         local key = constant(cursor, cursor:name())
         cursor:advance()
         node.keywords = node.keywords or cursor:node('dict', { entries = {} })
         table.insert(node.keywords.entries, { key = key, value = expression(cursor) })
      else
         if node.keywords then cursor:refuse('a keyword argument') end
         table.insert(node.arguments, expression(cursor))
      end
   end)
   return node
end

---@param cursor jinja.Cursor
local function subscript(cursor, subject)
   local function bound()
      local isLeftOut = cursor:word() == ':' or cursor:word() == ']'
      return isLeftOut and constant(cursor, values.NONE) or expression(cursor)
   end
   if cursor:word() == ']' then cursor:refuse('an expression') end
   local start = bound()
   if cursor:accept(']') then return cursor:node('item', { subject = subject, key = start }) end
   if not cursor:accept(':') then cursor:refuse("']'") end
   local stop = bound()
   cursor:accept(':')
   local step = bound()
   cursor:expect(']')
   return cursor:node('slice', { subject = subject, start = start, stop = stop, step = step })
end

---@param cursor jinja.Cursor
local function postfix(cursor, node)
   while true do
      if cursor:accept('.') then
         node = cursor.token.type == 'number'
               and cursor:node('item', { subject = node, key = primary(cursor) })
            or cursor:node('attribute', { subject = node, name = cursor:name() })
      elseif cursor:accept('[') then
         node = subscript(cursor, node)
      elseif cursor:word() == '(' then
         node = withArguments(cursor, cursor:node('call', { subject = node }))
      else
         return node
      end
   end
end

---Reads the name and the arguments of a filter.
---@param cursor jinja.Cursor
---@param subject jinja.Node
---@return jinja.Node
function expressions.filter(cursor, subject)
   return withArguments(cursor, cursor:node('filter', { subject = subject, name = cursor:name() }))
end

local AFTER_TEST = placesOf { 'else', 'or', 'and' }

---A test's one argument needs no parentheses, as in `x is divisibleby 3`.
---@param cursor jinja.Cursor
local function test(cursor, subject)
   local isNegated = cursor:accept('not')
   local node, word =
      cursor:node('test', { subject = subject, name = cursor:name() }), cursor:word()
   local isBare = word == '['
      or word == '{'
      or cursor.token.type ~= 'symbol' and not AFTER_TEST[word]
   if isBare then
      node.arguments = { postfix(cursor, primary(cursor)) }
   else
      withArguments(cursor, node)
   end
   return isNegated and cursor:node('negation', { operand = node }) or node
end

---@param cursor jinja.Cursor
local function signed(cursor)
   local sign = cursor:accept('-') and -1 or cursor:accept('+') and 1
   if not sign then return postfix(cursor, primary(cursor)) end
   limits.descend()
   return limits.ascend(cursor:node('sign', { sign = sign, operand = signed(cursor) }))
end

---@param cursor jinja.Cursor
local function filtered(cursor)
   local node = signed(cursor)
   while true do
      if cursor:accept('|') then
         node = expressions.filter(cursor, node)
      elseif cursor:accept('is') then
         node = test(cursor, node)
      else
         return node
      end
   end
end

-- Operators

local NEGATION, COMPARISON = 3, 4

-- stylua: ignore
local PRECEDENCE = {
   ['or'] = 1, ['and'] = 2,
   ['=='] = COMPARISON, ['!='] = COMPARISON, ['<'] = COMPARISON, ['<='] = COMPARISON,
   ['>'] = COMPARISON, ['>='] = COMPARISON, ['in'] = COMPARISON, ['not in'] = COMPARISON,
   ['+'] = 5, ['-'] = 5, ['~'] = 6, ['*'] = 7, ['/'] = 7, ['//'] = 7, ['%'] = 7, ['**'] = 8,
}

---@param cursor jinja.Cursor
local function nextOperator(cursor)
   return cursor:word() == 'not' and cursor:word(1) == 'in' and 'not in' or cursor:word()
end

---Reads operators of at least this precedence. Those of one precedence make one node, so that a
---long sum does not nest.
---@param cursor jinja.Cursor
local function operation(cursor, least)
   limits.descend()
   local node = least <= NEGATION
         and cursor:accept('not')
         and cursor:node('negation', { operand = operation(cursor, NEGATION) })
      or filtered(cursor)
   while (PRECEDENCE[nextOperator(cursor)] or 0) >= least do
      local level = PRECEDENCE[nextOperator(cursor)]
      local type = level < NEGATION and 'logic' or level == COMPARISON and 'comparison' or 'binary'
      node = cursor:node(type, { first = node })
      while PRECEDENCE[nextOperator(cursor)] == level do
         local link = { operator = nextOperator(cursor), line = cursor.token.line }
         cursor:accept('not')
         cursor:advance()
         link.operand = operation(cursor, level + 1)
         table.insert(node, link)
      end
   end
   return limits.ascend(node)
end

---An expression that stops before `if`.
---@param cursor jinja.Cursor
---@return jinja.Node
function expressions.unconditional(cursor) return operation(cursor, 1) end

---@param cursor jinja.Cursor
---@return jinja.Node
function expression(cursor)
   limits.descend()
   local node = operation(cursor, 1)
   while cursor:accept('if') do
      node = cursor:node('conditional', { value = node, condition = operation(cursor, 1) })
      node.otherwise = cursor:accept('else') and expression(cursor) or nil
   end
   return limits.ascend(node)
end

expressions.single = expression

local AFTER_TUPLE = placesOf { ')', '}}', '%}' }

---An expression, or several with commas, which make a tuple.
---@param cursor jinja.Cursor
---@param readItem? fun(cursor: jinja.Cursor): jinja.Node
---@return jinja.Node
function expressions.tuple(cursor, readItem)
   readItem = readItem or expression
   local items = { readItem(cursor) }
   if cursor:word() ~= ',' then return items[1] end
   while cursor:accept(',') and not AFTER_TUPLE[cursor:word()] do
      table.insert(items, readItem(cursor))
   end
   return cursor:node('list', { kind = 'tuple', items = items })
end

return expressions
