---Torch7's LuaJIT was built with some of Lua 5.2, which no packaged one is.

-- luacheck: globals table
table.unpack = table.unpack or unpack
table.pack = table.pack or function(...) return { n = select('#', ...), ... } end

-- A network runs through far more code than the defaults allow for: past these limits LuaJIT throws
-- all its traces away, and it counts each tail call of an op's path as a loop to unroll.
jit.opt.start('maxtrace=8000', 'maxmcode=16384', 'sizemcode=512', 'loopunroll=50')
