---The entries typed at the prompt, which last from one run of `th` to the next.
local edit = require 'th.repl.libedit' --[[@as any]]
local ffi = require 'ffi'

local MOST_ENTRIES = 5000

local home = os.getenv('HOME')
local path = home and home .. '/.moonflow_history'
local event = ffi.new('moonflow_event')

local function load()
   local entries = edit.history_init()
   edit.history(entries, event, edit.H_SETSIZE, ffi.new('int', MOST_ENTRIES))
   edit.history(entries, event, edit.H_SETUNIQUE, ffi.new('int', 1))
   if path then edit.history(entries, event, edit.H_LOAD, path) end
   return entries
end

local history = { entries = load() }

---Adds an entry, and saves it at once. The file is read again first, as other prompts add to it.
---@param entry string
function history.add(entry)
   edit.history(history.entries, event, edit.H_ENTER, entry)
   if not path then return end
   local saved, draft = load(), path .. '.' .. edit.moonflow_getpid()
   edit.history(saved, event, edit.H_ENTER, entry)
   if edit.history(saved, event, edit.H_SAVE, draft) < 0 or not os.rename(draft, path) then
      os.remove(draft)
   end
   edit.history_end(saved)
end

return history
