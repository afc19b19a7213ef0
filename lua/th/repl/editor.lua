---Reads lines from the terminal with libedit, with history, completion and pasting.
local complete = require 'th.repl.complete'
local edit = require 'th.repl.libedit' --[[@as any]]
local ffi = require 'ffi'
local history = require 'th.repl.history'
local system = require 'paths.internal.system'

local editor = { remember = history.add }

-- Asked to, a terminal brackets pasted text, which then arrives whole and with its tabs as text.
local BRACKET_PASTES, PLAIN_PASTES, PASTE_END = '\27[?2004h', '\27[?2004l', '\27[201~'
local ZERO_WIDTH, RETURN, NEWLINE = '\1', 13, 10
local MOST_LISTED = 300
local EINTR, SIGTSTP = 4, 20 -- Linux's values.

-- In the C locale libedit drops all but ASCII.
if (os.setlocale('', 'ctype') or 'C') == 'C' then os.setlocale('C.UTF-8', 'ctype') end

local handle = edit.el_init('th', io.stdin, io.stdout, io.stderr)
local prompt, cancelled = '', false

local function int(value) return ffi.new('int', value) end

local function bind(keys, command) edit.el_set(handle, edit.EL_BIND, keys, command, nil) end

---@param action fun(): integer returns what libedit should do next
local function define(keys, name, action)
   local callback = ffi.cast('unsigned char (*)(void *, int)', action)
   edit.el_set(handle, edit.EL_ADDFN, name, name, callback)
   bind(keys, name)
end

---Lists names in columns, under the line.
local function list(names)
   local width, shown = 0, math.min(#names, MOST_LISTED)
   for i = 1, shown do
      width = math.max(width, #names[i] + 2)
   end
   local rows = math.ceil(shown / math.max(math.floor(system.terminalWidth(io.stdout) / width), 1))
   for row = 1, rows do
      io.stdout:write('\n')
      for i = row, shown, rows do
         io.stdout:write(names[i], (' '):rep(i + rows <= shown and width - #names[i] or 0))
      end
   end
   io.stdout:write(shown < #names and ('\n... %d more\n'):format(#names - shown) or '\n')
end

local function onTab()
   local line = edit.el_line(handle)
   local ok, addition, choices = pcall(complete, ffi.string(line.start, line.cursor - line.start))
   if ok and addition ~= '' then
      edit.el_insertstr(handle, addition)
      return edit.CC_REFRESH
   end
   if not ok or #choices < 2 then return edit.CC_ERROR end
   list(choices)
   return edit.CC_REDISPLAY
end

local function onPaste()
   local codes, tail, character = {}, '', ffi.new('wchar_t[1]')
   while tail ~= PASTE_END and edit.el_wgetc(handle, character) == 1 do
      local code = character[0]
      if code ~= NEWLINE or tail:byte(-1) ~= RETURN then
         codes[#codes + 1] = code == RETURN and NEWLINE or code
      end
      tail = tail:sub(1 - #PASTE_END) .. string.char(math.min(code, 255))
   end
   local text = ffi.new('wchar_t[?]', #codes + 1)
   for i = 1, #codes - #PASTE_END do
      text[i - 1] = codes[i]
   end
   edit.el_winsertstr(handle, text)
   return edit.CC_REFRESH
end

local function onCancel()
   cancelled = true
   io.stdout:write('^C\n')
   return edit.CC_NEWLINE
end

local function onSuspend()
   ffi.C.moonflow_raise(SIGTSTP)
   return edit.CC_REDISPLAY
end

local showPrompt = ffi.cast('const char *(*)(void *)', function() return prompt end)
edit.el_set(handle, edit.EL_PROMPT_ESC, showPrompt, int(ZERO_WIDTH:byte()))
edit.el_set(handle, edit.EL_EDITOR, 'emacs')
edit.el_set(handle, edit.EL_SIGNAL, int(1))
edit.el_set(handle, edit.EL_HIST, edit.history, history.entries)
edit.el_set(handle, edit.EL_SETTY, '-d', '-isig', nil) -- Ctrl-C and Ctrl-Z are keys in a line.
define('^I', 'th-complete', onTab)
define('^C', 'th-cancel', onCancel)
define('^Z', 'th-suspend', onSuspend)
define('\\e[200~', 'th-paste', onPaste)
bind('^R', 'em-inc-search-prev')
bind('^W', 'ed-delete-prev-word')
bind('^U', 'vi-kill-line-prev')
bind('\\e[3~', 'ed-delete-next-char')
bind('\\e[1~', 'ed-move-to-beg')
bind('\\e[4~', 'ed-move-to-end')
bind('\\e[1;5C', 'em-next-word')
bind('\\e[1;5D', 'ed-prev-word')
edit.el_source(handle, nil)

---@param text string the prompt, which may have colours
---@return string|false|nil line false after Ctrl-C, and nil at the end of the input
function editor.read(text)
   prompt, cancelled = text:gsub('\27%[[%d;]*m', ZERO_WIDTH .. '%0' .. ZERO_WIDTH), false
   local brackets = os.getenv('TERM') ~= 'dumb'
   edit.el_set(handle, edit.EL_PREP_TERM, int(1))
   io.stdout:write(brackets and BRACKET_PASTES or '')
   local count = ffi.new('int[1]')
   local line = edit.el_gets(handle, count)
   if count[0] < 0 and ffi.errno() == EINTR then onCancel() end -- A SIGINT from elsewhere.
   io.stdout:write(brackets and PLAIN_PASTES or '')
   io.stdout:flush()
   if cancelled then return false end
   return line ~= nil and (ffi.string(line):gsub('\n$', '')) or nil
end

return editor
