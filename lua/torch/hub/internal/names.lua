---The names of models, revisions and files: which are allowed, and how they are written in a URL.
local paths = require 'paths'

local names = {}

---Where a model may have its weights, the best first: in one file, or in those that an index names.
-- stylua: ignore
names.WEIGHTS = {
   'model.safetensors', 'model.safetensors.index.json',
   'pytorch_model.bin', 'pytorch_model.bin.index.json',
}

---@param file string
---@return boolean
function names.isIndex(file) return file:find('%.json$') ~= nil end

---Whether this is a relative path that cannot lead out of its folder.
---@param path any
---@return boolean
function names.isInside(path)
   return type(path) == 'string'
      and not path:find('%c')
      and not ('/' .. path .. '/'):find('/%.?%.?/')
end

local WEIGHT_FILES =
   { safetensors = true, t7 = true, pt = true, pth = true, bin = true, ckpt = true }

---Whether this could be a name on the hub, rather than a mistaken path.
---@param model string
---@return boolean
function names.isModel(model)
   local isPlain = model:find('^[%w_]') and model:gsub('[%w_.+-]+', ''):find('^/?$')
   return isPlain ~= nil and names.isInside(model) and not WEIGHT_FILES[paths.extname(model)]
end

---Whether a revision is the whole hash of a commit, and so never changes.
---@param revision string
---@return boolean
function names.isCommit(revision)
   return (#revision == 40 or #revision == 64) and not revision:find('[^0-9a-f]')
end

---@param file string
---@return boolean
function names.isWeights(file) return WEIGHT_FILES[paths.extname(file)] == true end

---@param text string
---@param special? string a pattern for the bytes to escape, by default all that a URL may misread
---@return string
function names.escape(text, special)
   local function escaped(byte) return ('%%%02X'):format(byte:byte()) end
   return (text:gsub(special or '[^%w_.~-]', escaped))
end

---@param text string
---@return string
function names.unescape(text)
   return (text:gsub('%%(%x%x)', function(hex) return string.char(tonumber(hex, 16)) end))
end

---@param path string
---@return string
function names.escapePath(path) return (path:gsub('[^/]+', names.escape)) end

return names
