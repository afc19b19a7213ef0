---The ways in which a pool's jobs and results can travel, by the names of their packages.
local schemes = {}

---@param name string
---@return torch.internal.Manner
function schemes.mannerOf(name)
   return { name = 'threads', shares = name ~= 'threads.serialize', isLenient = true }
end

---Whether the name is that of a program's own package, with the functions `save` and `load`.
---@param name string
---@return boolean
function schemes.isCustom(name)
   return name ~= 'threads.serialize' and name ~= 'threads.sharedserialize'
end

---Puts values into what such a package makes of them.
---@param name string
---@param ... any
---@return torch.Storage
function schemes.wrap(name, ...) return require(name).save(table.pack(...)) end

---@param name string
---@param bytes torch.Storage
---@return any ...
function schemes.unwrap(name, bytes)
   local values = require(name).load(bytes)
   return unpack(values, 1, values.n)
end

local function call(job, ...) return job(...) end

local function run(name, bytes) return call(schemes.unwrap(name, bytes)) end

---In a worker: does a wrapped job, and wraps its results.
---@param name string
---@param bytes torch.Storage
---@return torch.Storage
function schemes.perform(name, bytes) return schemes.wrap(name, run(name, bytes)) end

return schemes
