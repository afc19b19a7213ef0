---Whether some bytes are a model's file: by their hash, or else by not being a server's own page.
local Failure = require 'torch.hub.internal.Failure'
local kinds = require 'torch.io.kinds'
local lfs = require 'lfs'
local tablex = require 'pl.tablex'
local utf8 = require 'torch.internal.utf8'
local utils = require 'pl.utils'

local contents = {}

---Whether a file has this SHA-1 or SHA-256: of its bytes, as Git LFS has it, or as a blob of Git's.
---@param path string
---@param hash string
---@return boolean
function contents.hasHash(path, hash)
   local program, file = #hash == 40 and 'sha1sum' or 'sha256sum', utils.quote_arg(path)
   local blob = ("printf 'blob %.0f\\0' | cat - %s |"):format(
      lfs.attributes(path, 'size') or 0,
      file
   )
   for _, input in ipairs { '<' .. file, blob } do
      local pipe = assert(io.popen(input .. ' ' .. program))
      local found = pipe:read('*a'):match('^%x+')
      pipe:close()
      if not found then Failure.throw({}, '%s could not check %s', program, path) end
      if found == hash then return true end
   end
   return false
end

---@param path string
---@param other string
---@return boolean
function contents.areSame(path, other)
   local status = os.execute('cmp -s -- ' .. utils.quote_arg { path, other })
   return status == 0 or status == true
end

---Enough of the start of a file for `isPage`.
---@param path string
---@return string
function contents.head(path)
   local file = io.open(path, 'rb')
   local head = file and file:read(65536)
   if file then file:close() end
   return head or ''
end

-- Not <div>, <p> or <h1>, with which a model's README.md may begin.
local PAGE_TAGS =
   tablex.makeset { 'html', 'head', 'body', 'meta', 'title', 'script', 'form', 'error' }

local function isMarkup(text)
   local at = 1
   repeat
      local after = text:match('^%s*<!%-%-.-%-%->()', at) or text:match('^%s*<%?xml.-%?>()', at)
      at = after or at
   until not after
   if text:find('^%s*<!doctype%s+html', at) then return true end
   -- A vocabulary may begin with a tag too, but has it alone on its line, like all that follow.
   return PAGE_TAGS[text:match('^%s*<(%a+)[%s>]', at)] ~= nil
      and (text:find('>[^\r\n]', at) or text:find('<%a+ ', at) or text:find('</html>%s*$'))
         ~= nil
end

local ERROR_FIELDS = tablex.makeset(
   utils.split('error errors error_description message detail status code success path timestamp')
)

---Whether this is the JSON with which a service reports an error.
local function isErrorReport(text)
   local ok, value = pcall(require('cjson').decode, text)
   if not ok or type(value) ~= 'table' then return false end
   for key in pairs(value) do
      if not ERROR_FIELDS[key] then return false end
   end
   local status = tonumber(value.code) or tonumber(value.status) or 0
   return (value.error or value.errors) ~= nil or status >= 400 and status < 600
end

---Some servers call everything HTML. That is no matter for a format whose reader checks all of it.
local SIGNATURES = { json = '^%s*[{[]', safetensors = '^....%z%z%z%z' }

---Whether a server sent a login or error page in place of a file.
---@param file string the name that was asked for
---@param head string the start of what came
---@param isHtml? boolean whether the server called it HTML
---@return boolean
function contents.isPage(file, head, isHtml)
   local text, ending = utf8.unmarked(head):lower(), file:lower():match('%.(%w+)$')
   if ending == 'html' or ending == 'htm' then return text:find('type=["\']?password') ~= nil end
   if isMarkup(text) or isErrorReport(text) then return true end
   if isHtml ~= true or kinds.mayBePytorch((kinds.of(head))) then return false end
   return not (SIGNATURES[ending] and text:find(SIGNATURES[ending]))
end

return contents
