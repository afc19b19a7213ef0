---Torch7's LuaJIT was built with some of Lua 5.2, which no packaged one is.

-- luacheck: globals table
table.unpack = table.unpack or unpack
table.pack = table.pack or function(...) return { n = select('#', ...), ... } end
