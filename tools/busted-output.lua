---An output handler for busted: its plain report, and then one line with the totals.
return function(options)
   local handler = require('busted.outputHandlers.plainTerminal')(options)
   require('busted').subscribe({ 'exit' }, function()
      local failed = handler.failuresCount + handler.errorsCount
      io.write(('%d passed, %d failed\n'):format(handler.successesCount, failed))
      return nil, true
   end)
   return handler
end
