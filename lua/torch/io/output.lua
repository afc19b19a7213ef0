---How the packages write text to files: whole, or line by line. A failure is always an error.
---
---Lua's own files cannot promise that. When a compiled `write` or `flush` fails, LuaJIT makes the
---call again in the interpreter, where it succeeds, as stdio has dropped the bytes by then.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

local C = TH.C

local output = {}

local function check(ok, name)
   if not ok then TH.raise('%s: %s', name, ffi.string(C.TH_takeError())) end
end

---Replaces a file's contents, all at once or not at all.
---@param path string
---@param text string
---@param caller string the function to blame for a bad path
function output.replace(path, text, caller)
   path = Stream.checkName(path, caller)
   Stream.replaceText(path, text)
end

---Opens a log. An earlier one is kept as PATH.1, PATH.2 and so on, or else is continued.
---@param path string
---@param caller string the function to blame
---@return file*
function output.openLog(path, caller)
   check(C.TH_keepEarlierFile(Stream.checkName(path, caller)), path)
   local file, problem = io.open(path, 'a')
   if not file then TH.raise('%s: cannot write %s', caller, problem) end
   return file --[[@as file*]]
end

---Hands text to the system at once. If the disk has no room for all of it, the file gets none.
---@param file file*
---@param text string
---@param name string the file's, for messages
function output.append(file, text, name)
   if io.type(file) ~= 'file' then TH.raise('%s: cannot write: the file is not open', name) end
   check(C.TH_writeRecord(file, text, #text), name)
end

return output
