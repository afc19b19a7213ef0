---What a template may cost, and how it fails. A template comes from whoever published the model, so
---all work is paid for in steps, and sizes are checked before anything is made.
---
---A template can neither yield nor call the program, so only one runs at a time, and the accounts
---are this file's own.
local limits = {
   SOURCE = 2 ^ 20,
   STEPS = 2e7,
   BYTES = 2 ^ 25,
   ITEMS = 2 ^ 20,
   DEPTH = 500,
}

---What takes about as long as a step, which is the evaluation of one node.
local BYTES_COPIED, BYTES_SCANNED = 32, 8

local steps, depth, line = 0, 0, nil ---@type number, integer, integer?

---@class jinja.Failure
---@field message string
---@field line? integer of the template
local Failure = {}

---@param format string
---@param ... any
---@return any never so that it may follow `or`
function limits.fail(format, ...)
   error(setmetatable({ message = format:format(...), line = line }, Failure))
end

local fail = limits.fail

---Calls `body` with a fresh budget.
---@param body function
---@param ... any
---@return any result
---@return jinja.Failure?
function limits.run(body, ...)
   steps, depth, line = 0, 0, nil
   local ok, result = pcall(body, ...)
   if ok then return result end
   if getmetatable(result) ~= Failure then error(result, 0) end
   return nil, result
end

---@param number integer the line that a failure is to name
function limits.at(number) line = number end

---@param count number
function limits.spend(count)
   steps = steps + count
   if steps > limits.STEPS then fail('it takes more than the limit of %d steps', limits.STEPS) end
end

local spend = limits.spend

---Pays for bytes that are copied or compared whole.
---@param bytes number
function limits.copy(bytes) spend(1 + bytes / BYTES_COPIED) end

---Pays for bytes that are looked at one by one.
---@param bytes number
function limits.scan(bytes) spend(1 + bytes / BYTES_SCANNED) end

---@param bytes number the size that a string is about to have
function limits.checkString(bytes)
   if bytes > limits.BYTES then
      fail('a text is over the limit of %d MiB', limits.BYTES / 2 ^ 20)
   end
end

---@param items number the length that a list is about to have
function limits.checkList(items)
   if items > limits.ITEMS then fail('a list is over the limit of %d items', limits.ITEMS) end
end

---Enters a level of syntax, of calls or of data, for a step.
function limits.descend()
   depth = depth + 1
   if depth > limits.DEPTH then fail('it nests deeper than the limit of %d', limits.DEPTH) end
   spend(1)
end

---Leaves that level.
---@generic T
---@param result? T
---@return T
function limits.ascend(result)
   depth = depth - 1
   return result
end

return limits
