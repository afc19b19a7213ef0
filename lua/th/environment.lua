---What a script finds in place under `th`, as it did under Torch7's.
local environment = {}

local PENLIGHT = [[
   app array2d class compat comprehension config data dir file func input lapp lexer luabalanced
   operator path permute pretty seq sip stringio stringx tablex template test text types url utils
   xml Date List Map MultiMap OrderedMap Set
]]

---Makes each of Penlight's modules a global that loads when it is first read. `require 'pl'` does
---the same, but costs every script the time to load the largest of them. Likewise strings get its
---operator, as in `'%d of %d' % { 1, 2 }`.
local function offerPenlight()
   getmetatable('').__mod = function(format, values)
      require('pl.text').format_operator()
      return format % values
   end
   local isModule = require 'torch.internal.setOf'(PENLIGHT)
   setmetatable(_G, {
      __index = function(globals, name)
         if not isModule[name] then return nil end
         rawset(globals, name, require('pl.' .. name))
         return rawget(globals, name)
      end,
   })
end

local isInstalled = false

---Loads Torch7's basic packages and sets up the globals, once.
function environment.install()
   if isInstalled then return end
   isInstalled = true
   require 'torch'
   require 'sys'
   local printer = require 'th.print'
   _G.print = printer.print

   ---Sets how many levels of nested tables `print` shows.
   ---@param depth integer
   function _G.setprintlevel(depth) printer.depth = depth end

   local requiring = require 'th.requiring'
   requiring.install()
   _G.import, _G.print_new, _G.print_old = requiring.import, printer.print, printer.plain
   offerPenlight()
   require 'dok' -- Last, as its xlua takes the globals that come after it to be the program's.
end

---Reports each global that the program makes, or reads before it is set. Libraries may do both.
---@param severity 'warn'|'error'
function environment.watchGlobals(severity)
   local frames, metatable = require 'th.frames', getmetatable(_G)
   local offered = metatable.__index
   local function report(what, name)
      local frame = debug.getinfo(3, 'Sl')
      if not frame or frame.what == 'C' or frames.isInstalled(frame.source) then return end
      local message = ('%s:%d: '):format(frame.short_src, frame.currentline) .. what:format(name)
      if severity == 'error' then error(message, 0) end
      io.stderr:write('th: warning: ', message, '\n')
   end
   function metatable.__index(globals, name)
      local value = offered(globals, name)
      if value == nil then report("the global '%s' is read but not set", name) end
      return value
   end
   function metatable.__newindex(globals, name, value)
      report("the global '%s' is made", name)
      rawset(globals, name, value)
   end
end

return environment
