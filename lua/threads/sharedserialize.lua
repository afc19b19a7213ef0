---The serialization under which tensors and storages are shared. What `save` returns is a ticket
---for a message, which waits until one thread of this process loads it.
require 'torch'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local mail = require 'torch.internal.workers.mail'

local MANNER = { name = 'sharedserialize', shares = true, isLenient = true }

local tickets = torch.Generator()

local function save(value)
   local ticket = torch.random(tickets) * 2 ^ 20 + torch.random(tickets, 2 ^ 20)
   mail.post(TH.C.TH_commonQueue(), ticket, 0, mail.pack(MANNER, value))
   return torch.CharStorage():string(('%.0f'):format(ticket))
end

local function load(bytes)
   arguments.storage(bytes, 'sharedserialize')
   local ticket = tonumber(bytes:string())
   local message = ticket and mail.take(TH.C.TH_commonQueue(), ticket, 0)
   if not message then
      TH.raise('sharedserialize: this is not from save, or has been loaded already')
   end
   return mail.open(message)
end

return { save = save, load = load }
