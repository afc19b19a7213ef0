local OrderedMap = require 'pl.OrderedMap'
local chat = require 'transformers.internal.chat'
local limits = require 'transformers.internal.jinja.limits'
local null = require('cjson').null
local tablex = require 'pl.tablex'

local TALK = {
   { role = 'system', content = ' Be brief. ' },
   { role = 'user', content = 'Où?' },
   { role = 'assistant', content = 'Here.' },
}

local TURNS = [[
{{ bos_token }}
{% for message in messages %}
   {% if message.role not in ['system', 'user', 'assistant'] %}
      {{ raise_exception('no such role: ' ~ message.role) }}
   {% endif %}
<{{ message['role'] }}>{{ message.content | trim + eos_token }}
{% endfor %}
{% if add_generation_prompt %}<assistant>{% endif %}
]]
local TOKENS = { bos_token = '^', eos_token = '$' }

local function render(source, variables) return chat.render(source, TALK, variables) end

local function gives(expected, source, variables)
   assert.are.equal(expected, render(source, variables))
end

-- Checks what each expression prints.
local function prints(cases)
   for expression, expected in pairs(cases) do
      assert.are.equal(expected, render('{{ ' .. expression .. ' }}'), expression)
   end
end

local function refuses(source, ...)
   assert.raises(function() render(source) end, ...)
end

describe("a model's chat template", function()
   local named = {
      chat_template = {
         { name = 'default', template = 'a' },
         { name = 'tool_use', template = 'b' },
      },
   }

   it('is in its own file, or else in the configuration, or else nil', function()
      assert.are.equal('file', chat.templateOf(named, 'file'))
      assert.are.equal('file', chat.templateOf(nil, 'file'))
      assert.are.equal('config', chat.templateOf { chat_template = 'config' })
      assert.is_nil(chat.templateOf(nil, nil))
      assert.is_nil(chat.templateOf { chat_template = null })
   end)

   it('is chosen by whether there are tools', function()
      assert.are.equal('a', chat.templateOf(named))
      assert.are.equal('b', chat.templateOf(named, nil, true))
      assert.are.equal('file', chat.templateOf(nil, 'file', true))
      local others = { chat_template = { rag = 'c', tool_use = 'b' } }
      assert.raises(function() chat.templateOf(others) end, '"default"', 'rag, tool_use')
      assert.raises(function() chat.templateOf { chat_template = 3 } end, 'neither a template')
   end)

   it('lays out a conversation', function()
      local turns = '^\n<system>Be brief.$\n<user>Où?$\n<assistant>Here.$\n'
      gives(turns, TURNS, TOKENS)
      gives(turns .. '<assistant>', TURNS, tablex.union(TOKENS, { add_generation_prompt = true }))
   end)

   it('may refuse one', function()
      local function bad() chat.render(TURNS, { { role = 'cat' } }, TOKENS) end
      assert.raises(bad, 'chat template, line 4: no such role: cat')
   end)

   it('is given only a list of messages with roles', function()
      local function rendering(messages, variables)
         return function() chat.render('', messages, variables) end
      end
      assert.raises(rendering('Hi'), 'expected a list of messages, got "Hi"')
      assert.raises(rendering(TALK[1]), 'a list of messages, such as')
      assert.raises(rendering { TALK[1], 'Hi' }, 'message 2 must be a table')
      assert.raises(rendering { { content = 'Hi' } }, 'the role of message 1')
      assert.raises(rendering(TALK, { messages = {} }), '"messages" cannot be')
      assert.raises(function() chat.render(nil, TALK) end, 'expected a chat template')
   end)

   it('sees what Hugging Face shows it', function()
      prints { ['[tools, documents, add_generation_prompt]'] = '[None, None, False]' }
      local shown =
         chat.render('{{ messages[0] }}', { { role = 'a', content = null, reasoning = 'r' } })
      assert.are.equal(
         "{'role': 'a', 'reasoning': 'r', 'thinking': 'r', 'reasoning_content': 'r'}",
         shown
      )
   end)
end)

describe('Jinja', function()
   it('drops the white space around blocks, and not around values', function()
      gives('a\n b\n  1\n', 'a\n  {% if 1 %}\n b\n\t{% endif %}\r\n  {# c #}\n  {{ 1 }}\n\n')
      gives('a1b', 'a \n{{- 1 -}}\n b {#- c #}')
      gives('  \nx ', '  {%+ if 1 +%}\nx {% endif %}')
      gives('{{ a }}{% if %}', '{% raw -%} {{ a }}{% if %} {%- endraw %}\n')
   end)

   it(
      'prints values as Python does',
      function()
         prints {
            ['none, true, (1,), {1: [2.0]}'] = '(None, True, (1,), {1: [2.0]})',
            ['[0.1 + 0.2, 1e16, 1e15, 1.5e-5, -0.0]'] = '[0.30000000000000004, 1e+16, '
               .. '1000000000000000.0, 1.5e-05, -0.0]',
            [ [=[["it's", 'é\n\x01\u00a0']]=] ] = [=[["it's", 'é\n\x01\xa0']]=],
            ["'}}' '\\q'"] = '}}\\q',
         }
      end
   )

   it("has Python's operators, with Jinja's precedence", function()
      prints {
         ['4 / 2, -7 // 2, -7 % 3, 2 ** 3 ** 2, true + 1'] = '(2.0, -4, 2, 64, 2)',
         ['1 + 2 * 3, 2 * 3 ~ 4, 1 + [1, 2] | length'] = "(7, '64', 3)",
         ['1 < 2 < 2, 1 == 1.0, [1] == (1,), [1, 2] < [1, 3]'] = '(False, True, False, True)',
         ["not 1 in [2], 'b' not in 'abc', 'a' in {'a': none}"] = '(True, False, True)',
         ["0 or '' or none, 1 and 'a', 1 if [] else 2"] = "(None, 'a', 2)",
         ["'ab' * 2, [1] + [2] * 2, '%s:%03d' % ('a', 5)"] = "('abab', [1, 2, 2], 'a:005')",
      }
      refuses("{{ 'a' + 1 }}", '+ cannot be applied to str and int')
      refuses('{{ 1 // 0 }}', 'division by zero')
      refuses('{{ 2 ** 60 }}', 'limit of 2^53')
   end)

   it(
      'indexes and slices by characters',
      function()
         prints {
            ["'héllo😀'[1] ~ 'héllo😀'[-1] ~ 'héllo😀' | length"] = 'é😀6',
            ["'héllo'[1:-1], 'héllo'[::-2]"] = "('éll', 'olh')",
            ["'hé'[-9:9], 'hé'[2:1]"] = "('hé', '')",
            ["'hé'[2], 'hé'[-3], [1][-2]"] = '(Undefined, Undefined, Undefined)',
            ['[1, 2, 3][::-1], [1, 2, 3][-2:], [[1, false]].0.1'] = '([3, 2, 1], [2, 3], False)',
         }
      end
   )

   it('takes what is undefined for empty, until something is made of it', function()
      prints { ["x ~ none.y ~ x | length ~ x | default('d') ~ (1 if x)"] = '0d' }
      refuses('\n{{ x.y }}', "line 2: 'x' is undefined")
      refuses("{{ 'a'\n + messages[0].name }}", "line 2: dict has no attribute or item 'name'")
   end)

   it(
      'has the methods of strings, lists and dicts',
      function()
         prints {
            ["' a  b '.split(), 'a,b,c'.split(',', 1)"] = "(['a', 'b'], ['a', 'b,c'])",
            ["'a,b,é'.rsplit(',', 1), 'a\\r\\nb\\n'.splitlines()"] = "(['a,b', 'é'], ['a', 'b'])",
            ["'éxaé'.strip('éx') ~ '\\u3000b '.lstrip() ~ 'abab'.replace('a', '', 1)"] = 'ab bab',
            ["'ab'.startswith(('x', 'a')), 'ab'.endswith('cab')"] = '(True, False)',
            ["'éabab'.find('b'), 'éabab'.rfind('a'), 'aaa'.count('aa')"] = '(2, 3, 1)',
            ["'a' * 40 ~ 'b' in 'a' * 50 ~ 'b', 'a' * 40 ~ 'c' in 'a' * 50"] = '(True, False)',
            ["'élan vif'.title() ~ 'Да'.upper() ~ '{}{{{x}'.format(1, x=2)"] = 'Élan VifДА1{2',
            ["{'a': false}.get('a', 1), {}.get('a'), [5, 6].index(6)"] = '(False, None, 1)',
            ["{'items': 1}['items'], {'items': 1}.items() | list"] = "(1, [('items', 1)])",
         }
      end
   )

   it('has filters and tests', function()
      prints {
         ["messages | map(attribute='role') | map('first') | join('-')"] = 's-u-a',
         ["messages | selectattr('role', 'equalto', 'user') | list | length"] = '1',
         ["[1, 2, 3] | reject('odd') | list, [0, 1] | select | list"] = '([2], [1])',
         ["['b', 'A', 'a'] | sort, ['A', 'a'] | unique | list"] = "(['A', 'a', 'b'], ['A'])",
         ["{'b': 1, 'a': 2} | dictsort, [3, 1] | min"] = "([('a', 2), ('b', 1)], 1)",
         ["' 1.9' | int, 'x' | int(7), 2.5 | round, 2.675 | round(2)"] = '(1, 7, 2.0, 2.67)',
         ["'a\\n\\nb' | indent(2) ~ '' | default('!', true)"] = 'a\n\n  b!',
         ["6 is divisibleby 3, {} is mapping, 'a' is not iterable"] = '(True, True, False)',
         ["'true' if [] | select"] = 'true',
      }
      refuses("{{ 'a' | trim(char='a') }}", "trim has no parameter 'char'")
      refuses("{{ 'a'.split(1) }}", 'split: sep must be of type str, not int')
   end)

   it('writes JSON', function()
      prints {
         ["{'b': [none, 1.5], 1: '<é\"\\n'} | tojson"] = '{"b": [null, 1.5], "1": "<é\\"\\n"}',
         ["{'a': [1, {}]} | tojson(indent=1)"] = '{\n "a": [\n  1,\n  {}\n ]\n}',
         ["'😀' | tojson(ensure_ascii=true)"] = '"\\ud83d\\ude00"',
         ["{'b': 1, 'a': 2} | tojson(separators=(',', ':'), sort_keys=true)"] = '{"a":2,"b":1}',
      }
      refuses('{{ x | tojson }}', "'x' is undefined")
   end)

   it('loops', function()
      local body = '{{ loop.index }}/{{ loop.length }}:{{ loop.previtem }}{{ loop.last }} '
      gives('1/2:False 2/2:1True ', '{% for i in range(4) if i is odd %}' .. body .. '{% endfor %}')
      gives('a1b2', "{% for k, v in {'a': 1, 'b': 2}.items() %}{{ k ~ v }}{% endfor %}")
      gives('none', '{% for i in [] %}some{% else %}none{% endfor %}')
      body = '{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}{% endif %}{{ i }}'
      gives('02', '{% for i in range(9) %}' .. body .. '{% endfor %}')
      refuses('{% for a, b in [[1]] %}{% endfor %}', '1 values cannot be unpacked into 2')
   end)

   it('keeps what a loop sets inside it, unless that is in a namespace', function()
      gives(
         '221',
         '{% set x = 1 %}{% for i in "ab" %}{% set x = x + 1 %}{{ x }}{% endfor %}{{ x }}'
      )
      local loop = '{% for i in range(9) if ns.sum < 3 %}{% set ns.sum = ns.sum + i %}{% endfor %}'
      gives('3', '{% set ns = namespace(sum=0) %}' .. loop .. '{{ ns.sum }}')
   end)

   it('has macros, and blocks that capture their text', function()
      local macro = '{% macro down(n, s="-") %}{{ n ~ s ~ down(n - 1, s=s) if n }}{% endmacro %}'
      gives('2-1-1+', macro .. '{{ down(2) + down(1, "+") }}')
      gives('[A 1]', '{% set x | upper | trim %} a {{ 1 }} {% endset %}[{{ x }}]')
      gives('Ab', '{% filter upper %}a{% endfilter %}{% generation %}b{% endgeneration %}')
   end)

   it(
      'tells the date',
      function() assert.matches('^%*t 2%d%d%d%-%d%d$', render("{{ strftime_now('*t %Y-%m') }}")) end
   )

   it('names what is unsupported or malformed, with its line', function()
      refuses("a\n{% include 'b' %}", "line 2: the tag 'include' is not supported")
      refuses('\n\n{{ 1 | wordwrap }}', "line 3: the filter 'wordwrap' is not supported")
      refuses('{{ 1 is escaped }}', "the test 'escaped' is not supported")
      refuses("{{ 'a'.zfill(2) }}", "str has no attribute or item 'zfill'")
      refuses('{% for a in b recursive %}{% endfor %}', 'recursive loop is not supported')
      refuses('{% if a %}\n\n', "line 1: 'if' has no 'endif'")
      refuses('{% if a %}\n{% endfor %}', "line 2: unexpected tag 'endfor'")
      refuses('{{ 1 + }}', "expected an expression, found '}}'")
      refuses("{{ 'a }}\n\n", 'line 1: a string is not closed')
      refuses('{% break %}', 'not directly in a loop')
      gives('', '{% if false %}{{ 1 | wordwrap }}{% endif %}')
   end)
end)

describe("a program's data", function()
   local function json(data) return render('{{ data | tojson }}', { data = data }) end

   it('has its keys in the usual order, or in that of an OrderedMap', function()
      assert.are.equal(
         '{"type": 1, "name": 0.5, "properties": {}, "required": [], "a": null, "values": false}',
         json { values = false, a = null, required = {}, properties = {}, name = 0.5, type = 1 }
      )
      assert.are.equal('{"b": 1, "a": {}}', json(OrderedMap { { b = 1 }, { a = OrderedMap() } }))
   end)

   it('is refused if it is not plain', function()
      local circle = {}
      circle.next = { circle }
      assert.raises(function() json { { f = print } } end, 'data[1].f is a function')
      assert.raises(function() json { 1, a = 2 } end, 'data is neither a list nor')
      assert.raises(function() json { [2] = 1 } end, 'data is neither a list nor')
      assert.raises(function() json(circle) end, 'data.next[1] contains itself')
   end)

   it('stays text, whatever it spells', function()
      local content = '{{ 1 + 1 }}{% endfor %} %s {0} \255\0'
      local messages = { { role = 'user', content = content } }
      assert.are.equal('^\n<user>' .. content .. '$\n', chat.render(TURNS, messages, TOKENS))
   end)

   it('cannot be changed', function()
      local before = tablex.deepcopy(TALK)
      refuses('{{ messages.append(1) }}', 'a template cannot change a list or a dict')
      refuses('{% set m = messages[0] %}{% set m.role = 1 %}', 'only the attributes of a namespace')
      gives('1', '{% set messages = 1 %}{{ messages }}')
      assert.are.same(before, TALK)
   end)

   it('is all that a template can reach', function()
      gives('', "{{ _G }}{{ os }}{{ require }}{{ ''.rep }}{{ ''['dump'] }}{{ ''.__class__ }}")
      gives('', '{{ messages.kind }}{{ messages[0].map }}{{ range.call }}{{ (1.5).number }}')
      gives('', '{% for m in messages %}{{ loop.candidates }}{{ loop.__index }}{% endfor %}')
   end)
end)

describe('the limits of a template', function()
   local STEPS = limits.STEPS
   after_each(function() limits.STEPS = STEPS end)

   local function conversation(length)
      local messages = {}
      for i = 1, length do
         messages[i] = { role = 'user', content = i .. (' words, é'):rep(100) }
      end
      return messages
   end

   it('stop one that would run for long, and not the next', function()
      local twice = '{% set r = range(100000) %}{% for i in r %}{% for j in r %}'
      refuses(twice .. '{% set x = r[1:] %}{% endfor %}{% endfor %}', 'limit of 20000000 steps')
      gives('1', '{{ 1 }}')
   end)

   it('count the work inside an operation', function()
      local start = "{% set s = 'a' * 20000 %}{% set r = range(2000) %}{% set t = r | list %}"
      limits.STEPS = 5e4
      -- stylua: ignore
      local WORKS = {
         's ~ i', 's | length', 's[-19999]', "'ab' in s", 's | upper', 's | tojson', 's.split()',
         'r == t', '-1 in r', 'r | sort', 'r | sum', 'r | join', "r | map('abs')", 'r + r',
      }
      for _, work in ipairs(WORKS) do
         local loop = '{% for i in range(n) %}{% set x = ' .. work .. ' %}{% endfor %}'
         gives('', start .. loop, { n = 0 })
         assert.raises(function() render(start .. loop, { n = 100 }) end, 'steps')
      end
   end)

   it('bound the sizes of text, of lists and of the template', function()
      refuses("{{ 'a' * 10 ** 12 }}", 'a text is over the limit of 32 MiB')
      refuses("{% set s = 'a' * 10 ** 5 %}{{ s.replace('a', s) }}", '32 MiB')
      refuses("{% set s = 'a' * 10 ** 6 %}{% for i in range(40) %}{{ s }}{% endfor %}", '32 MiB')
      refuses('{{ [1] | tojson(indent=10 ** 9) }}', '32 MiB')
      refuses('{{ range(10 ** 9) }}', 'a list is over the limit of 1048576 items')
      refuses('{{ [1] * 10 ** 9 }}', '1048576 items')
      refuses((' '):rep(2 ^ 20 + 1), 'over the limit of 1 MiB')
   end)

   it('bound the depth of syntax, of calls and of data', function()
      for _, opening in ipairs { '(', '[', '{1:', 'f(', 'a[', 'a|f(', 'not ', '-' } do
         local closing = ({ ['('] = ')', ['['] = ']', [':'] = '}' })[opening:sub(-1)] or ''
         refuses('{{ ' .. opening:rep(600) .. '1' .. closing:rep(600) .. ' }}', 'nests deeper')
      end
      refuses(('{% if 1 %}'):rep(600), 'nests deeper than the limit of 500')
      refuses('{{ 1' .. ('|abs'):rep(600) .. ' }}', 'nests deeper')
      refuses('{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}', 'nests deeper')
      local nest = '{% set n = namespace(a=1, b=1) %}'
         .. '{% for i in range(600) %}{% set n.a, n.b = [n.a], [n.b] %}{% endfor %}'
      refuses(nest .. '{{ n.a }}', 'nests deeper')
      refuses(nest .. '{{ n.a == n.b }}', 'nests deeper')
      gives('600', '{{ 0' .. (' + 1'):rep(600) .. ' }}')
   end)

   it('let a long conversation pass, in steps that are in proportion to it', function()
      for _, length in ipairs { 50, 5000 } do
         limits.STEPS = 400 * length
         assert.is_true(#chat.render(TURNS, conversation(length), TOKENS) > 1000 * length)
      end
   end)
end)
