---The entries typed at the prompt, which last from one run of `th` to the next.
local Stream = require 'torch.io.stream'
local edit = require 'th.repl.libedit' --[[@as any]]
local ffi = require 'ffi'
local system = require 'paths.internal.system'

local MOST_ENTRIES, OWNER_ONLY = 5000, tonumber('600', 8)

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

---libedit does not check its writes, but the stream does when it is put in place.
local function write(stream, entries)
   local file = stream.file.stream
   if stream.file.temporary ~= nil then
      edit.moonflow_fchmod(system.descriptorOf(file), OWNER_ONLY)
   end
   if edit.history(entries, event, edit.H_SAVE_FP, file) < 0 then stream:refuse('cannot write') end
end

local hasWarned = false

local history = { entries = load() }

---Adds an entry, and saves it at once. The file is read again first, as other prompts add to it.
---@param entry string
function history.add(entry)
   edit.history(history.entries, event, edit.H_ENTER, entry)
   if not path then return end
   local saved = load()
   edit.history(saved, event, edit.H_ENTER, entry)
   local ok, problem = pcall(Stream.replace, path, write, saved)
   edit.history_end(saved)
   if ok or hasWarned then return end
   hasWarned = true
   io.stderr:write(
      'th: the history is not being saved: ',
      tostring(problem):match('.*: (cannot .*)') or problem,
      '\n'
   )
end

return history
