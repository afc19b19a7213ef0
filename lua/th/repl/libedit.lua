---The part of libedit that the prompt uses. Loading this raises an error if it is not installed.
local ffi = require 'ffi'

ffi.cdef [[
typedef struct moonflow_editor moonflow_editor;
typedef struct moonflow_history moonflow_history;
typedef struct { const char *start, *cursor, *last; } moonflow_line;
typedef struct { int number; const char *text; } moonflow_event;
moonflow_editor *el_init(const char *program, void *input, void *output, void *errors);
int el_set(moonflow_editor *editor, int setting, ...);
int el_source(moonflow_editor *editor, const char *file);
const char *el_gets(moonflow_editor *editor, int *count);
int el_wgetc(moonflow_editor *editor, wchar_t *character);
const moonflow_line *el_line(moonflow_editor *editor);
int el_insertstr(moonflow_editor *editor, const char *text);
int el_winsertstr(moonflow_editor *editor, const wchar_t *text);
moonflow_history *history_init(void);
void history_end(moonflow_history *history);
int history(moonflow_history *history, moonflow_event *event, int operation, ...);
int moonflow_fchmod(int descriptor, unsigned mode) asm("fchmod");
int moonflow_raise(int signal) asm("raise");
enum { EL_BIND = 4, EL_SETTY = 8, EL_ADDFN = 9, EL_HIST = 10, EL_EDITOR = 2, EL_SIGNAL = 3,
       EL_PREP_TERM = 16, EL_PROMPT_ESC = 21 };
enum { CC_NEWLINE = 1, CC_REFRESH = 4, CC_ERROR = 6, CC_REDISPLAY = 8 };
enum { H_SETSIZE = 1, H_ENTER = 10, H_LOAD = 17, H_SETUNIQUE = 20, H_SAVE_FP = 26 };
]]

-- Debian numbers the library differently from other systems.
for _, name in ipairs { 'libedit.so.2', 'libedit.so.0' } do
   local found, library = pcall(ffi.load, name)
   if found then
      return library --[[@as any]]
   end
end
error('libedit is not installed (on Debian: apt-get install libedit2)', 0)
