---libTHTokenizer, which lies beside libTH in the builds that have it.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

local library

---@return any library the functions of THTokenizer.h
return function()
   if library then return library end
   local path = package.searchpath('torch.libTHTokenizer', package.cpath)
   if not path then
      TH.raise(
         'this build of Moonflow has no tokenizers: install utf8proc and PCRE2 '
            .. '(Debian: libutf8proc-dev libpcre2-dev), then build Moonflow afresh'
      )
   end
   local ok, loaded = pcall(ffi.load, path)
   if not ok then
      TH.raise('cannot load utf8proc or PCRE2 (Debian: libutf8proc-dev libpcre2-dev): %s', loaded)
   end
   -- The declarations outlive this module if a program unloads it, and can be made only once.
   if not pcall(ffi.typeof, 'THTokenizerToken') then
      ffi.cdef 'const char *THTokenizer_declarations(void);'
      ffi.cdef(ffi.string(loaded.THTokenizer_declarations()))
   end
   library = loaded
   return library
end
