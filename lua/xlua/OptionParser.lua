---A parser for command lines in the manner of Python's optparse. Values stay strings.
---@class xlua.OptionParser
---@field usage string
---@field option_descriptions xlua.Option[]
---@field option_of table<string, xlua.Option> by flag
---@field options table what the last `parse` gave
local OptionParser = {}
OptionParser.__index = OptionParser

---@class xlua.Option
---@field [integer] string its flags, such as '-s' and '--size'
---@field dest string the key of its value
---@field action? 'store'|'store_true'|'store_false' (default 'store', which takes a value)
---@field default? any
---@field req? boolean whether it must be given
---@field help? string
---@field metavar? string stands for its value in the help

local SWITCHES = { store_true = true, store_false = false }

---@return string
local function programName() return arg and arg[0] or 'th' end

---@param usage? string
---@return xlua.OptionParser
function OptionParser.new(usage)
   local self = setmetatable({}, OptionParser)
   self.usage = usage or '%prog [options]'
   self.option_descriptions, self.option_of, self.options = {}, {}, {}
   self:option { '-h', '--help', action = 'store_true', dest = 'help', help = 'show this help' }
   return self
end

---Declares an option.
---@param option xlua.Option
function OptionParser:option(option)
   if not option[1] or not option.dest then error('an option needs a flag and a dest', 2) end
   table.insert(self.option_descriptions, option)
   for _, flag in ipairs(option) do
      self.option_of[flag] = option
   end
end

---Reports a problem, shows the help and ends the program with status 1.
---@param problem string
function OptionParser:fail(problem)
   io.stderr:write(problem, '\n')
   self:help()
   os.exit(1)
end

---Stores the option that begins at `words[i]`.
---@param self xlua.OptionParser
---@param words string[]
---@param i integer
---@param options table
---@return integer next the position after it
local function readOption(self, words, i, options)
   local flag, value = words[i]:match('^(%-%-[^=]+)=(.*)$')
   flag = flag or words[i]
   local option = self.option_of[flag]
   if not option then self:fail('invalid option ' .. flag) end
   if SWITCHES[option.action] ~= nil then
      if value then self:fail('option takes no argument ' .. flag) end
      value = SWITCHES[option.action]
   elseif not value then
      i = i + 1
      value = words[i] or option.default
      if value == nil then self:fail('option requires an argument ' .. flag) end
   end
   options[option.dest] = value
   return i + 1
end

---Reads the global `arg`.
---@param options? table values that take the place of the defaults
---@return table options
---@return string[] rest the arguments that are not options
function OptionParser:parse(options)
   options = options or {}
   local words, rest, i = arg or {}, {}, 1
   while words[i] do
      if self.option_of[words[i]] or words[i]:find('^%-') then
         i = readOption(self, words, i, options)
      else
         rest[#rest + 1], i = words[i], i + 1
      end
   end
   if options.help then
      self:help()
      os.exit(0)
   end
   for _, option in ipairs(self.option_descriptions) do
      if options[option.dest] == nil then options[option.dest] = option.default end
      if option.req and arg and options[option.dest] == nil then
         self:fail(('option %s is required'):format(option[1]))
      end
   end
   options.__main__ = arg ~= nil
   self.options = options
   return options, rest
end

---How an option is written, such as '-s SIZE, --size=SIZE'.
---@param option xlua.Option
---@return string
function OptionParser.flags(_, option)
   local value = SWITCHES[option.action] == nil and (option.metavar or option.dest:upper())
   local forms = {}
   for i, flag in ipairs(option) do
      forms[i] = value and flag .. (#flag == 2 and ' ' or '=') .. value or flag
   end
   return table.concat(forms, ', ')
end

---Writes the usage line and a line for each option.
function OptionParser:help()
   local width = 0
   for _, option in ipairs(self.option_descriptions) do
      width = math.max(width, #self:flags(option))
   end
   io.write('Usage: ', self.usage:gsub('%%prog', programName), '\n\nOptions:\n')
   for _, option in ipairs(self.option_descriptions) do
      local flags = self:flags(option)
      local note = option.req and ' [REQUIRED]'
         or option.default and (' [default = %s]'):format(tostring(option.default))
      io.write('  ', flags, (' '):rep(width - #flags + 2), option.help or '', note or '', '\n')
   end
end

---The options that were parsed, as a report or as a file name.
---@param asFileName? boolean
---@param only? string[] the first flags of the options that the file name is to show
---@return string
function OptionParser:tostring(asFileName, only)
   local tablex, parts = require 'pl.tablex', {}
   if not asFileName then
      for key, value in tablex.sort(self.options) do
         parts[#parts + 1] = (' + %s = %s\n'):format(key, tostring(value))
      end
      local name = programName():gsub('%.lua$', '')
      return ('<%s> configuration:\n%s'):format(name, table.concat(parts))
   end
   for _, option in ipairs(self.option_descriptions) do
      local value = self.options[option.dest]
      if value and (not only or #only == 0 or tablex.find(only, option[1])) then
         parts[#parts + 1] = option[1] .. '=' .. tostring(value)
      end
   end
   return (table.concat(parts, ','):gsub('[/ ]', { ['/'] = '|', [' '] = '_' }))
end

---Writes what `tostring` gives.
---@param asFileName? boolean
function OptionParser:summarize(asFileName) io.write(self:tostring(asFileName)) end

return OptionParser
