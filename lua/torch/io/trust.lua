---Which of the functions that are read may run. A read has one of these policies:
---
---| Policy | A function loads as | By default for |
---|---|---|
---| `none` | an error | |
---| `inert` | a stand-in | files and pipes |
---| `own` | what it was when it was written | memory |
---| `all` | a function | all, with MOONFLOW_TRUST_FILES=1 |
---
---In memory the code of an untrusted function has a mark before it, so that no copy can make it
---trusted. A file needs none.
local C = require('torch.internal.TH').C

local trust = {}

---Followed by the name of the file, a NUL and the bytecode, none of which starts this way.
local MARK = '\27untrusted\0'

---@class torch.internal.Reading
---@field stream torch.internal.Stream
---@field policy 'none'|'inert'|'own'|'all'
---@field written table<string, true> the code that the program has put in memory since it began

---The innermost read in progress.
---@type torch.internal.Reading?
local current

local function isInMemory(stream)
   local memory = stream.file.memory
   return memory ~= nil and not C.TH_isMapped(memory)
end

---What a `read` method reads from anywhere else may have come out of its file, so it is trusted no
---further than that.
local function defaultPolicy(stream)
   local outer = current and current.policy
   if outer == 'none' or outer == 'inert' then return outer end
   if os.getenv('MOONFLOW_TRUST_FILES') == '1' then return 'all' end
   return isInMemory(stream) and (outer or 'own') or 'inert'
end

---Calls `read(stream)` under the policy that the option `safe` asks for.
---@param stream torch.internal.Stream
---@param safe? boolean
---@param read fun(stream: torch.internal.Stream): any
---@return any
function trust.during(stream, safe, read)
   local outer = current
   if safe == nil and outer and outer.stream == stream then return read(stream) end
   local policy = safe == nil and defaultPolicy(stream) or safe and 'none' or 'all'
   current = { stream = stream, policy = policy, written = outer and outer.written or {} }
   local ok, result = pcall(read, stream)
   current = outer
   if not ok then error(result, 0) end
   return result
end

---Judges the code of a function, inside `trust.during`.
---@param stream torch.internal.Stream
---@param stored string
---@return string bytecode
---@return string? file the one that it came from, if it must not run
function trust.judge(stream, stored)
   local reading, inMemory = assert(current), isInMemory(stream)
   local policy = inMemory and reading.written[stored] and 'own' or reading.policy
   if policy == 'none' then
      stream:refuse('the file holds a function, which a safe load refuses')
   end
   local stop = stored:sub(1, #MARK) == MARK and stored:find('\0', #MARK + 1, true)
   local code = stop and stored:sub(stop + 1) or stored
   if policy == 'all' or policy == 'own' and not stop then return code end
   return code, stop and inMemory and stored:sub(#MARK + 1, stop - 1) or stream.name
end

---What to store for the code of a function: the inverse of `trust.judge`.
---@param stream torch.internal.Stream
---@param code string
---@param file? string the one that it came from, if it must not run
---@return string
function trust.label(stream, code, file)
   if not isInMemory(stream) then return code end
   local stored = file and MARK .. file .. '\0' .. code or code
   if current then current.written[stored] = true end -- A `read` method may clone.
   return stored
end

return trust
