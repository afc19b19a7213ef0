local describe = require('torch.internal.arguments').describe
local raise = require('torch.internal.TH').raise
local torch = require 'torch.internal.package'

---Parses a script's command line, writes its help, and logs what it prints.
---@class torch.CmdLine
---@field options table<string, torch.CmdLine.Entry> by flag
---@field arguments torch.CmdLine.Entry[] the positional ones
---@field helplines (torch.CmdLine.Entry|string)[] all that was declared, in order
---@field argseparator string
---@field keyseparator string
---@field silentio? boolean
---@field dateformat? string
local CmdLine = torch.class('torch.CmdLine')

---@class torch.CmdLine.Entry
---@field key string
---@field default? any nil for a positional argument
---@field help? string
---@field type? string

local HELP_FLAGS = { ['-h'] = true, ['-help'] = true, ['--help'] = true }

---@param entry torch.CmdLine.Entry
---@return string name its key among the parameters
local function nameOf(entry) return (entry.key:gsub('^%-+', '')) end

---@param argseparator? string goes between the parameters in `string` (default ',')
---@param keyseparator? string goes between a name and its value there (default '=')
function CmdLine:__init(argseparator, keyseparator)
   self.argseparator, self.keyseparator = argseparator or ',', keyseparator or '='
   self.options, self.arguments, self.helplines = {}, {}, {}
end

---Adds a line to the help.
---@param line? string
function CmdLine:text(line) table.insert(self.helplines, tostring(line or '')) end

---Declares an option. One whose default is a boolean takes no value, and flips the default.
---@param key string such as '-rate'
---@param default string|number|boolean also sets the type of the value
---@param help? string
---@param kind? string the type that the default must have
function CmdLine:option(key, default, help, kind)
   if type(key) ~= 'string' then raise('an option needs a name, not %s', describe(key)) end
   if default == nil then raise('option %s has no default value', key) end
   if kind and type(default) ~= kind then
      raise('option %s has the default %s, which is not a %s', key, describe(default), kind)
   end
   self.options[key] = { key = key, default = default, help = help, type = type(default) }
   table.insert(self.helplines, self.options[key])
end

---Declares a positional argument, which must be given.
---@param key string
---@param help? string
---@param kind? 'string'|'number' (default 'string')
function CmdLine:argument(key, help, kind)
   if type(key) ~= 'string' then raise('an argument needs a name, not %s', describe(key)) end
   local entry = { key = key, help = help, type = kind }
   table.insert(self.arguments, entry)
   table.insert(self.helplines, entry)
end

---The options with their default values.
---@return table<string, any>
function CmdLine:default()
   local params = {}
   for _, option in pairs(self.options) do
      params[nameOf(option)] = option.default
   end
   return params
end

---Reports a problem, shows the help and ends the program with status 1.
---@param problem string
function CmdLine:error(problem)
   io.stderr:write(problem, '\n\n')
   self:help(arg)
   os.exit(1)
end

---@param self torch.CmdLine
---@param entry torch.CmdLine.Entry
---@param word? string
---@return any
local function valueOf(self, entry, word)
   if word == nil then return self:error('missing argument for option ' .. entry.key) end
   if (entry.type or 'string') == 'string' then return word end
   local number = entry.type == 'number' and tonumber(word)
   return number
      or self:error(('invalid type for %s: %q is not a %s'):format(entry.key, word, entry.type))
end

---Reads a command line. If it is wrong or asks for help, this shows the help and ends the program.
---@param words? string[] (default the global `arg`)
---@return table<string, any> params by name, without the leading dashes
function CmdLine:parse(words)
   words = words or arg or {}
   local params, given, i = self:default(), 0, 1
   while i <= #words do
      local word = words[i]
      local option, argument = self.options[word], self.arguments[given + 1]
      if option and option.type == 'boolean' then
         params[nameOf(option)] = not option.default
      elseif option then
         i = i + 1
         params[nameOf(option)] = valueOf(self, option, words[i])
      elseif HELP_FLAGS[word] then
         self:help(words)
         os.exit(0)
      elseif argument then
         params[nameOf(argument)], given = valueOf(self, argument, word), given + 1
      else
         self:error('invalid argument: ' .. tostring(word))
      end
      i = i + 1
   end
   local missing = self.arguments[given + 1]
   if missing then self:error(('not enough arguments: <%s> is missing'):format(nameOf(missing))) end
   return params
end

---Writes the help to `io.output()`.
---@param words? string[] a command line, whose item 0 names the program
function CmdLine:help(words)
   local function label(entry)
      return entry.default == nil and '<' .. nameOf(entry) .. '>' or entry.key
   end
   io.write('Usage: ', words and words[0] and words[0] .. ' ' or '', '[options]')
   for _, argument in ipairs(self.arguments) do
      io.write(' ', label(argument))
   end
   io.write('\n')
   local width = 0
   for _, line in ipairs(self.helplines) do
      if type(line) == 'table' then width = math.max(width, #label(line)) end
   end
   for _, line in ipairs(self.helplines) do
      if type(line) == 'table' then
         io.write('  ', label(line), (' '):rep(width - #label(line)))
         if line.help then io.write(' ', line.help) end
         if line.default ~= nil then io.write(' [', tostring(line.default), ']') end
      else
         io.write(line)
      end
      io.write('\n')
   end
end

---A name for a run: the prefix, the arguments, and the options that differ from their defaults.
---@param prefix string
---@param params table<string, any>
---@param ignore? table<string, boolean> true leaves a parameter out, and false always shows it
---@return string
function CmdLine:string(prefix, params, ignore)
   ignore = ignore or {}
   local function section(entries)
      local parts = {}
      for _, entry in pairs(entries) do
         local name = nameOf(entry)
         local value = params[name]
         local shown = ignore[name] == false or not ignore[name] and value ~= entry.default
         if shown and value ~= nil then
            if type(value) == 'boolean' then value = value and 't' or 'f' end
            parts[#parts + 1] = name .. self.keyseparator .. tostring(value)
         end
      end
      table.sort(parts)
      return parts[1] and self.argseparator .. table.concat(parts, self.argseparator) or ''
   end
   return prefix .. section(self.arguments) .. section(self.options)
end

---Makes `log` write to its file alone, not to the screen as well.
function CmdLine:silent() self.silentio = true end

---Begins each line of the log with the time.
---@param name? string follows the time, in brackets
---@param format? string as for `os.date` (default '%Y-%m-%d %H:%M:%S')
function CmdLine:addTime(name, format)
   local label = name and '[' .. name:gsub('%%', '%%%%') .. ']' or ''
   self.dateformat = (format or '%Y-%m-%d %H:%M:%S') .. label .. ': '
end

---Replaces the global `print` with one that also writes to a file, and prints the parameters.
---@param file string|file* an earlier log of this name is kept as NAME.1, NAME.2 and so on
---@param params? table<string, any>
function CmdLine:log(file, params)
   if type(file) ~= 'string' and io.type(file) ~= 'file' then
      raise('log: expected a file or its name, got %s', describe(file))
   end
   local output, show, path = require 'torch.io.output', print, 'log'
   if type(file) == 'string' then
      path, file = file, output.openLog(file, 'log')
   end
   ---@diagnostic disable-next-line: duplicate-set-field
   function _G.print(...)
      if not self.silentio then show(...) end
      local texts = {}
      for i = 1, select('#', ...) do
         texts[i] = tostring((select(i, ...)))
      end
      local time = self.dateformat and tostring(os.date(self.dateformat)) or ''
      output.append(file --[[@as file*]], time .. table.concat(texts, ' ') .. '\n', path)
   end
   print(('[program started on %s]'):format(os.date()))
   print('[command line arguments]')
   local function byText(a, b) return tostring(a) < tostring(b) end
   for name, value in require('pl.tablex').sort(params or {}, byText) do
      print(name, value)
   end
   print('[----------------------]')
end
