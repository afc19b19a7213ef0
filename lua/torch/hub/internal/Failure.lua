---Why a file could not be had. A Failure is thrown, and says enough for a caller to try again or to
---try another way. Any other error, such as Ctrl-C, passes through `catch`.
---@class torch.hub.Failure
---@field message string
---@field absent? boolean there is no such file, so another name may do
---@field passing? boolean another try may succeed
---@field wait? number the seconds that the server wants before that
---@field corrupt? boolean a whole file came, but not the right one
---@field code? string the hub's X-Error-Code
---@field commit? string the one that the refusal is about, if the server says
local Failure = {}

---@param fields table
---@param format string
---@param ... any
function Failure.throw(fields, format, ...)
   fields.message = format:format(...)
   error(setmetatable(fields, Failure))
end

---@param body function
---@param ... any
---@return any result
---@return torch.hub.Failure?
function Failure.catch(body, ...)
   local ok, result = pcall(body, ...)
   if ok then return result end
   if getmetatable(result) ~= Failure then error(result, 0) end
   return nil, result
end

---Calls `body`, and then `release` whatever happens.
---@param release function
---@param body function
---@param ... any
---@return any result
function Failure.finally(release, body, ...)
   local ok, result = pcall(body, ...)
   release()
   if not ok then error(result, 0) end
   return result
end

return Failure
