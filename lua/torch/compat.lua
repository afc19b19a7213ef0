---Torch7's LuaJIT was built with some of Lua 5.2, as that of `th` is. A plain `luajit` gets here
---what can be made up for.

-- luacheck: globals string table package
string.gfind = string.gfind or string.gmatch
table.unpack = table.unpack or unpack
table.pack = table.pack or function(...) return { n = select('#', ...), ... } end
package.searchers = package.searchers or package.loaders

-- Without Lua 5.2, `#` heeds no metamethod of a table.
_G.rawlen = _G.rawlen
   or function(value)
      if type(value) == 'table' or type(value) == 'string' then return #value end
      error(("bad argument #1 to 'rawlen' (table expected, got %s)"):format(type(value)), 2)
   end
