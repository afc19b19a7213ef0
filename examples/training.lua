---What the examples that train share: a log for TensorBoard, and checkpoints.
local training = {}

local NO_LOG = setmetatable({}, {
   __index = function()
      return function() end
   end,
})

---A writer for TensorBoard. It drops its records on all ranks but the first, and where no log can
---be started, as in a build without protobuf.
---@param folder string
---@param firstStep? integer of a resumed run. What the folder has from there on is replaced
---@return torch.tensorboard.SummaryWriter
function training.log(folder, firstStep)
   if torch.distributed.rank() > 0 then return NO_LOG end
   local ok, log = pcall(torch.tensorboard.SummaryWriter, folder, { purgeStep = firstStep or 0 })
   if not ok then io.stderr:write('there is no log for TensorBoard: ', tostring(log), '\n') end
   return ok and log or NO_LOG
end

---The file from which a run goes on after a kill, to the same result.
---@class examples.Checkpoint
---@field path string
---@field progress table the script's own counts, which are saved too
---@field private parts table<string, any>
---@field private recipe? table
---@field private every number
---@field private timer torch.Timer
local Checkpoint = torch.class('examples.Checkpoint', training)

---@param path string
---@param parts table<string, any> each has `stateDict` and `loadStateDict`
---@param progress table
---@param every number the seconds after which one is due
---@param recipe? table settings to keep, for `resume`'s check
function Checkpoint:__init(path, parts, progress, every, recipe)
   self.path, self.parts, self.progress, self.every = path, parts, progress, every
   self.recipe, self.timer = recipe, torch.Timer()
end

---`torch.save` replaces the file all at once, so a kill leaves the old checkpoint or the new one.
function Checkpoint:save()
   if torch.distributed.rank() > 0 then return end
   local state = { recipe = self.recipe, progress = self.progress, random = torch.getRNGState() }
   for name, part in pairs(self.parts) do
      state[name] = part:stateDict()
   end
   torch.save(self.path, state)
   self.timer:reset()
end

function Checkpoint:saveIfDue()
   if self.timer:time().real >= self.every then self:save() end
end

---Goes on from the file, if there is one.
---@param check? fun(state: any) sees what it holds first
---@return boolean hasResumed
function Checkpoint:resume(check)
   if not paths.filep(self.path) then return false end
   local state = torch.load(self.path)
   if check then check(state) end
   for name, part in pairs(self.parts) do
      part:loadStateDict(state[name])
   end
   require('pl.tablex').update(self.progress, state.progress)
   torch.setRNGState(state.random)
   return true
end

return training
