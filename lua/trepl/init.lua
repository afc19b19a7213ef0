---The `trepl` package. Requiring it under plain `luajit` gives a program the globals and the
---`print` of `th`.
require('th.environment').install()

return {}
