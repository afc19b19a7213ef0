---Times the passes of a module, and prints the total at intervals.
---@class nn.Profile: nn.Decorator
local Profile, parent = torch.class('nn.Profile', 'nn.Decorator')

---@param module nn.Module
---@param interval? integer the passes between reports, 100 by default
---@param name? string by default the module's class
function Profile:__init(module, interval, name)
   parent.__init(self, module)
   self.module, self.print_interval, self.name = module, interval or 100, name or torch.type(module)
   self.numFwds, self.summedFwdTime, self.numBwds, self.summedBwdTime = 0, 0, 0, 0
end

---A pass that counts its calls and sums their time in the named fields.
local function timed(method, direction, calls, seconds)
   return function(self, ...)
      local timer = torch.Timer()
      local result = parent[method](self, ...)
      self[calls], self[seconds] = self[calls] + 1, self[seconds] + timer:time().real
      if self[calls] >= self.print_interval then
         local report = '%s took %.3f seconds for %d %s passes'
         print(report:format(self.name, self[seconds], self[calls], direction))
         self[calls], self[seconds] = 0, 0
      end
      return result
   end
end

Profile.updateOutput = timed('updateOutput', 'forward', 'numFwds', 'summedFwdTime')
Profile.updateGradInput = timed('updateGradInput', 'backward', 'numBwds', 'summedBwdTime')
