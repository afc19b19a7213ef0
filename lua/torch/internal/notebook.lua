---How the packages find out that they run in a notebook, and show things there.
local notebook = {}

---Puts content in the running cell, or replaces what its window has there. Only the Jupyter kernel
---sets this.
---@type fun(window: any, content: display.internal.Content, caption?: any)?
notebook.show = nil

return notebook
