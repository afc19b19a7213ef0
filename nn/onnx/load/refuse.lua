---Ends the loading. Those who catch this put the node and the file before it.
---@param message string a format
---@param ... any
---@return any
return function(message, ...) error(message:format(...), 0) end
