---Parses a template into a body, which is a list of statements.
local Cursor = require 'transformers.internal.jinja.Cursor'
local Lexer = require 'transformers.internal.jinja.Lexer'
local expressions = require 'transformers.internal.jinja.expressions'
local limits = require 'transformers.internal.jinja.limits'
local placesOf = require 'transformers.internal.jinja.placesOf'

local fail = limits.fail

---For each tag, what reads it from after its name to before its last `%}`, and fills in its node.
---@type table<string, fun(cursor: jinja.Cursor, node: jinja.Node)>
local TAGS = {}

---@param cursor jinja.Cursor
---@return jinja.Node
local function statement(cursor)
   if cursor.token.type == 'text' then return cursor:node('text', { text = cursor:advance() }) end
   if cursor:advance() == '{{' then
      local node = cursor:node('print', { value = expressions.tuple(cursor) })
      cursor:expect('}}')
      return node
   end
   local node = cursor:node(cursor:name(), {})
   if not TAGS[node.type] then
      local isStray = node.type:find('^end') or node.type == 'else' or node.type == 'elif'
      fail(isStray and "unexpected tag '%s'" or "the tag '%s' is not supported", node.type)
   end
   limits.descend()
   TAGS[node.type](cursor, node)
   cursor:expect('%}')
   return limits.ascend(node)
end

---Reads the end of a tag, and then statements up to the name of its `end` tag or of another.
---@param cursor jinja.Cursor
---@param node jinja.Node
---@param ... string the others
---@return jinja.Node[] body
---@return string tag
local function bodyOf(cursor, node, ...)
   local body, stops = {}, placesOf { 'end' .. node.type, ... }
   cursor:expect('%}')
   while not (cursor:word() == '{%' and stops[cursor:word(1)]) do
      if cursor.token.type == 'end' then
         limits.at(node.line)
         fail("'%s' has no 'end%s'", node.type, node.type)
      end
      table.insert(body, statement(cursor))
   end
   cursor:advance()
   return body, cursor:advance()
end

---The body of a tag that Jinja makes a function of, so that `break` cannot leave it.
---@param cursor jinja.Cursor
local function closedBodyOf(cursor, node)
   local loops = cursor.loops
   cursor.loops = 0
   local body = bodyOf(cursor, node)
   cursor.loops = loops
   return body
end

---What a value is assigned to: a name, an attribute of a namespace, or a tuple of such.
---@param cursor jinja.Cursor
local function target(cursor)
   return expressions.tuple(cursor, function()
      if cursor:accept('(') then
         limits.descend()
         local inner = target(cursor)
         cursor:expect(')')
         return limits.ascend(inner)
      end
      local node = cursor:node('variable', { name = cursor:name() })
      if not cursor:accept('.') then return node end
      return cursor:node('attribute', { subject = node, name = cursor:name() })
   end)
end

---The text of a tag's body, through the filters that the tag names.
---@param cursor jinja.Cursor
---@param isFiltered boolean whether a filter's name is next
local function captured(cursor, node, isFiltered)
   local capture = cursor:node('capture', {})
   local value = capture
   while isFiltered do
      value, isFiltered = expressions.filter(cursor, value), cursor:accept('|')
   end
   capture.body = closedBodyOf(cursor, node)
   return value
end

TAGS['if'] = function(cursor, node)
   local tag
   repeat
      local branch = { condition = expressions.tuple(cursor, expressions.unconditional) }
      branch.body, tag = bodyOf(cursor, node, 'elif', 'else')
      table.insert(node, branch)
   until tag ~= 'elif'
   node.otherwise = tag == 'else' and bodyOf(cursor, node) or {}
end

TAGS['for'] = function(cursor, node)
   node.target = target(cursor)
   cursor:expect('in')
   node.items = expressions.tuple(cursor, expressions.unconditional)
   node.condition = cursor:accept('if') and expressions.single(cursor) or nil
   if cursor:accept('recursive') then fail('a recursive loop is not supported') end
   cursor.loops = cursor.loops + 1
   local body, tag = bodyOf(cursor, node, 'else')
   cursor.loops = cursor.loops - 1
   node.body, node.otherwise = body, tag == 'else' and bodyOf(cursor, node) or {}
end

TAGS['break'] = function(cursor, node)
   if cursor.loops == 0 then fail("'%s' is not directly in a loop", node.type) end
end
TAGS.continue = TAGS['break']

function TAGS.set(cursor, node)
   node.target = target(cursor)
   node.value = cursor:accept('=') and expressions.tuple(cursor)
      or captured(cursor, node, cursor:accept('|'))
end

function TAGS.filter(cursor, node) node.value = captured(cursor, node, true) end

function TAGS.generation(cursor, node) node.value = captured(cursor, node, false) end

function TAGS.macro(cursor, node)
   local name = cursor:name()
   cursor:expect('(')
   node.signature = cursor:listUntil(')', function()
      local parameter = { name = cursor:name() }
      parameter.default = cursor:accept('=') and expressions.single(cursor) or nil
      return parameter
   end)
   node.signature.name, node.signature.places = name, {}
   for place, parameter in ipairs(node.signature) do
      node.signature.places[parameter.name] = place
   end
   node.body = closedBodyOf(cursor, node)
end

---@param source string
---@return jinja.Node[] body
return function(source)
   if #source > limits.SOURCE then
      fail('it has %d bytes, over the limit of %d MiB', #source, limits.SOURCE / 2 ^ 20)
   end
   local cursor, body = Cursor.new(Lexer.tokenize(source)), {}
   while cursor.token.type ~= 'end' do
      table.insert(body, statement(cursor))
   end
   return body
end
