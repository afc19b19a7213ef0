---Torch7's call forms, derived from one description of each function:
---
---    define 'cumsum' {
---       { 'tensor x, dim d = 1', function(x, d) return C.TH_cumsum(scope, x, d) end },
---    }
---
---gives `torch.cumsum(x)`, `torch.cumsum(result, x)`, `x:cumsum()` and `result:cumsum(x)`.
---
---A description lists forms, each a signature and a body. The body runs inside a `TH.call`, gets
---its arguments checked and converted, and returns what TH returned. A parameter is `kind name`,
---with `= default` if it is optional; the kinds are the keys of PARAMETERS below.
---
---These fields may stand in a form, or in the description for all its forms:
---
---* `gives`: what the body returns. Up to three of `tensor`, `mask` (whose result argument may be
---  of any type), `strided` (whose new result keeps its strides), `columns` (likewise, and a result
---  argument that changes shape becomes column-major) and `view` (which a result argument is set
---  to); or else one of
---  * `number`: a tensor of one element, which becomes a Lua number unless it is tracked;
---  * `values`: Lua values, passed on as they are;
---  * `own`: the body takes the result argument, or nil, first, and returns the result itself.
---* `inPlace`: `x:f(...)` means `torch.f(x, x, ...)`, unless it can mean `torch.f(x, ...)` with x
---  as the result.
---* `methodOnly`, `functionOnly`.
---* `lax`: one further number is ignored, as it was by Torch7.
---
---Arguments are matched once for each combination of their kinds. The match becomes a one-line
---function that passes them on in order, so a repeated call costs a table lookup.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local handles = require 'torch.internal.handles'
local results = require 'torch.internal.results'
local torch = require 'torch.internal.package'

local kindOf = handles.kindOf

local NUMERIC, ANY_TABLE = { number = true, string = true }, { table = true }

---For each kind of parameter: the kinds of value it takes, and the function of `arguments` that
---converts them. One with `rest` takes all remaining arguments.
local PARAMETERS = {
   tensor = { takes = { tensor = true } },
   number = { takes = NUMERIC, convert = 'number' },
   integer = { takes = NUMERIC, convert = 'integer' },
   position = { takes = NUMERIC, convert = 'position' },
   dim = { takes = NUMERIC, convert = 'dim' },
   boolean = { takes = { boolean = true } },
   string = { takes = { string = true } },
   table = { takes = ANY_TABLE },
   ['function'] = { takes = { ['function'] = true } },
   storage = { takes = { storage = true } },
   generator = { takes = { generator = true }, convert = 'generator' },
   shape = {
      takes = { number = true, string = true, storage = true },
      convert = 'shape',
      rest = true,
   },
   sizes = {
      takes = { number = true, string = true, storage = true },
      convert = 'sizes',
      rest = true,
   },
   -- Takes no argument: the body gets the dtype and the device of the result, or the default ones.
   dtype = { takes = {} },
}

local SLOTS = { 'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h' }

---@class torch.internal.Parameter
---@field kind string
---@field default? string

---@param signature string
---@return torch.internal.Parameter[]
local function parse(signature)
   local parameters = {}
   for text in signature:gmatch('[^,]+') do
      local kind, default = text:match('%a+'), text:match('=%s*(.-)%s*$')
      assert(PARAMETERS[kind], signature)
      table.insert(parameters, { kind = kind, default = default })
   end
   return parameters
end

---The code that converts `source` for a parameter of this kind.
local function converted(kind, source)
   local convert = PARAMETERS[kind].convert
   if not convert or source == 'nil' then return source end
   return ('arguments.%s(%s, name)'):format(convert, source)
end

---Fits the arguments from `slot` on to the parameters from `first` on, giving optional parameters
---an argument where that leads to a fit.
---@param call table `kinds` of the arguments, the `parameters`, and the `code` to fill in for each
---@return boolean
local function fit(call, first, slot)
   local parameter, kind = call.parameters[first], call.kinds[slot]
   if not parameter then
      return slot > #call.kinds or call.lax and slot == #call.kinds and kind == 'number'
   end
   local rules = PARAMETERS[parameter.kind]
   local function try(code, nextSlot)
      call.code[first] = code
      return fit(call, first + 1, nextSlot)
   end
   if first == call.selfAt then return try('a', slot) end
   if parameter.kind == 'dtype' then return try(call.dtype, slot) end
   if rules.takes[kind] and rules.rest then
      local rest = table.concat(SLOTS, ', ', slot)
      return try(('arguments.%s(name, %s, ...)'):format(rules.convert, rest), #call.kinds + 1)
   end
   if rules.takes[kind] and try(converted(parameter.kind, SLOTS[slot]), slot + 1) then
      return true
   end
   if not parameter.default then return false end
   local default = converted(parameter.kind, parameter.default)
   return kind == 'nil' and try(default, slot + 1) or try(default, slot)
end

---@return integer?
local function firstTensor(parameters)
   for i, parameter in ipairs(parameters) do
      if parameter.kind == 'tensor' then return i end
   end
end

---The function that makes this call by `form`, if the form fits when the first `given` arguments
---are results, and if `withSelf` the first is also the first tensor.
---@return function?
local function planWith(name, form, kinds, given, withSelf)
   local call = { kinds = kinds, parameters = parse(form[1]), code = {}, lax = form.lax }
   call.dtype = given > 0 and 'handles.header(a).dtype, (select(2, handles.destination(a)))'
      or 'handles.default.dtype, handles.default.device()'
   call.selfAt = withSelf and firstTensor(call.parameters)
   if given > results.count(form.gives) or withSelf and not call.selfAt then return nil end
   local passed = { 'deliver', 'body', 'nil', 'nil', 'nil' }
   for i = 1, given do
      if kinds[i] ~= 'tensor' then return nil end
      passed[2 + i] = SLOTS[i]
   end
   if not fit(call, 1, given + 1) then return nil end
   table.move(call.code, 1, #call.parameters, #passed + 1, passed)
   local source = ([[
      local call, deliver, body, name, arguments, handles = ...
      return function(%s, ...) return call(%s) end
   ]]):format(table.concat(SLOTS, ', '), table.concat(passed, ', '))
   local deliver = results.deliverer(form.gives, name)
   return assert(loadstring(source, '=[' .. name .. ']'))(
      TH.call,
      deliver,
      form[2],
      name,
      arguments,
      handles
   )
end

---@return function?
local function findPlan(name, forms, kinds, isMethod)
   for given = 0, 3 do
      for _, form in ipairs(forms) do
         local inPlace = isMethod and form.inPlace
         local plan = not (inPlace and given == 0) and planWith(name, form, kinds, given, false)
         if plan then return plan end
      end
   end
   for _, form in ipairs(forms) do
      local plan = isMethod and form.inPlace and planWith(name, form, kinds, 1, true)
      if plan then return plan end
   end
end

---What to say if a scalar tensor may stand for a number, or a number for the first tensor.
local function hintFor(forms, values)
   local hints = require 'torch.internal.hints'
   for i = table.maxn(values), 1, -1 do
      local mayBeNumber = i > 1 or not forms[1][1]:find('^tensor')
      if mayBeNumber and hints.forNumber(values[i]) ~= '' then return hints.forNumber(values[i]) end
   end
   return forms[1][1]:find('^tensor') and hints.forTensor(values[1]) or ''
end

local function complain(name, forms, values)
   local got, expected = {}, {}
   for i = 1, table.maxn(values) do
      got[i] = classes.nameOf(values[i]) or arguments.describe(values[i])
   end
   for i, form in ipairs(forms) do
      local result = ('[tensor result], '):rep(results.count(form.gives))
      expected[i] = ('\n   %s(%s%s)'):format(name, result, (form[1]:gsub('dtype %w+,? ?', '')))
   end
   TH.raise(
      '%s: invalid arguments (%s); expected%s%s',
      name,
      table.concat(got, ', '),
      table.concat(expected),
      (hintFor(forms, values):gsub('^; ', '\n'))
   )
end

---Torch7 lets a last argument name the type of the result, where no tensor decides it.
---@param name string
---@param otherwise function makes the call if that argument is no such name
---@return function
local function withTypeName(name, otherwise)
   return function(...)
      local values = { ... }
      local count = table.maxn(values)
      local each = handles.typeNamed[values[count]]
      if not each then return otherwise(...) end
      return torch[name](handles.newTensor(each.dtype, each.device()), unpack(values, 1, count - 1))
   end
end

---@return function
local function plan(name, forms, isMethod, ...)
   local values, kinds = { ... }, {}
   for i = 1, table.maxn(values) do
      kinds[i] = kindOf(values[i])
   end
   local found = findPlan(name, forms, kinds, isMethod)
      or function(...) complain(name, forms, { ... }) end
   local mayNameType = kinds[1] ~= 'tensor' and (kinds[#kinds] == 'string' or #kinds == #SLOTS)
   return mayNameType and not isMethod and withTypeName(name, found) or found
end

local CODES = { ['nil'] = 0 }
for code, kind in ipairs {
   'tensor',
   'number',
   'boolean',
   'string',
   'table',
   'function',
   'storage',
   'generator',
   'userdata',
   'cdata',
   'thread',
} do
   CODES[kind] = code
end

---One number for the kinds of four values.
local function keyOf(a, b, c, d)
   return CODES[kindOf(a)]
      + 16 * (CODES[kindOf(b)] + 16 * (CODES[kindOf(c)] + 16 * CODES[kindOf(d)]))
end

local function dispatcher(name, forms, isMethod)
   local plans = {}
   local function dispatch(a, b, c, d, e, f, g, h, ...)
      local key = keyOf(a, b, c, d)
      if e ~= nil or f ~= nil or g ~= nil or h ~= nil then key = key + 65536 * keyOf(e, f, g, h) end
      local known = plans[key]
      if not known then
         known = plan(name, forms, isMethod, a, b, c, d, e, f, g, h)
         plans[key] = known
      end
      return known(a, b, c, d, e, f, g, h, ...)
   end
   handles.forms[dispatch] = forms
   return dispatch
end

---Defines `torch[name]` and the tensor method of that name.
---@param name string
---@return fun(description: table)
return function(name)
   return function(description)
      local functions, methods = {}, {}
      for _, form in ipairs(description) do
         form.gives, form.lax = form.gives or description.gives or 'tensor', description.lax
         if form.inPlace == nil then form.inPlace = description.inPlace end
         if not (form.methodOnly or description.methodOnly) then table.insert(functions, form) end
         if not (form.functionOnly or description.functionOnly) then table.insert(methods, form) end
      end
      if #functions > 0 then torch[name] = dispatcher(name, functions, false) end
      if #methods > 0 then handles.Tensor[name] = dispatcher(name, methods, true) end
   end
end
