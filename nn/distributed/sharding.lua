---Makes a module's parameters and buffers global. Each is changed in place, so that optimizers,
---ties and the program's own variables go on holding it.
local TH = require 'torch.internal.TH'
local global = require 'torch.distributed.internal.global'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local layouts = require 'torch.distributed.internal.layouts'
local meshes = require 'torch.distributed.internal.meshes'
local options = require 'torch.internal.options'
local replicas = require 'nn.distributed.replicas'
local state = require 'nn.protocol.state'
local ties = require 'torch.autograd.ties'

local C, raise = TH.C, TH.raise

local sharding = {}

---One piece of a module's memory, with all the tensors that view it.
---@class nn.distributed.Member
---@field tensor torch.Tensor the one whose dimensions a layout means
---@field views torch.Tensor[]
---@field names string[]
---@field fields table<torch.Tensor, torch.Tensor[]> each view's gradient fields
---@field isParameter? boolean

---@param module nn.Module
---@return nn.distributed.Member[] members in the order of the module's state
---@return table<any, nn.distributed.Member> byRegion
function sharding.membersOf(module)
   local members, byRegion = {}, {}
   local function memberOf(x)
      local region = ties.regionOf(x)
      if not byRegion[region] then
         byRegion[region] = { tensor = x, views = {}, names = {}, fields = {} }
         members[#members + 1] = x:nElement() > 0 and byRegion[region] or nil
      end
      local member = byRegion[region]
      if not member.fields[x] then
         member.fields[x], member.views[#member.views + 1] = {}, x
      end
      if x:isContiguous() and not member.tensor:isContiguous() then member.tensor = x end
      return member
   end
   for _, entry in ipairs(state.entries(module)) do
      table.insert(memberOf(entry.tensor).names, entry.name)
   end
   local parameters, fields = module:parameters()
   for i, x in ipairs(parameters or {}) do
      local member = memberOf(x)
      member.isParameter = true
      table.insert(member.fields[x], fields and fields[i])
   end
   return members, byRegion
end

---The view of `placed` that x is of `member.tensor`.
local function viewLike(x, member, placed)
   if x:isSetTo(member.tensor) then return placed end
   if not member.tensor:isContiguous() then
      raise('%s is tied to another in a way that cannot be laid out', member.names[1])
   end
   local view, own = handles.newLike(x), handles.header(x)
   TH.call(
      C.TH_setStorage,
      TH.scope,
      view,
      handles.header(placed).storage,
      0,
      own.shape,
      own.stride
   )
   return view
end

---Gives a member a placement along the dimensions of a mesh. Its gradient starts as zeros.
---@param member nn.distributed.Member
---@param mesh torch.distributed.DeviceMesh
---@param placement any
local function place(member, mesh, placement)
   local placed = global.spread(member.tensor:detach(), mesh, placement)
   local dtype, views = handles.header(placed).dtype, {}
   local zeros = member.isParameter and handles.apply(C.TH_zerosPlacedLike, placed, dtype, true)
   if zeros then zeros:zero() end -- which gives up its memory until the first backward pass
   -- A graph may be capturing the first pass of a parameter that has come late.
   for _, x in ipairs { placed, zeros or nil } do
      C.TH_captureAsState(x)
   end
   for i, x in ipairs(member.views) do
      views[i] = { viewLike(x, member, placed), zeros and viewLike(x, member, zeros) }
   end
   for i, x in ipairs(member.views) do
      local accumulator, gradient = gradients.accumulator(x), views[i][2]
      handles.become(x, views[i][1])
      for _, field in ipairs(member.fields[x]) do
         handles.become(field, gradient)
      end
      if accumulator and gradient then handles.become(accumulator, gradient) end
      if accumulator then gradients.attach(x, accumulator) end
   end
end

---Places members, all of whose placements have been checked.
---@param module nn.Module
---@param mesh torch.distributed.DeviceMesh
---@param placements table<nn.distributed.Member, any>
---@param members nn.distributed.Member[]
---@param name string
function sharding.placeAll(module, mesh, placements, members, name)
   for _, member in ipairs(members) do
      if gradients.observers[member.tensor] then
         raise('%s: the model is in an nn.DistributedDataParallel that lacks the option mesh', name)
      end
   end
   replicas.checkAlike(module, name)
   module:clearState()
   for _, member in ipairs(members) do
      if placements[member] then torch.noGrad(place, member, mesh, placements[member]) end
   end
end

-- module:toGlobal

local function isLayouts(value)
   return layouts.isLayout(value) or type(value) == 'table' and layouts.isLayout(value[1])
end

---@param key string in which `*` stands for any text
---@param name string
---@return boolean
function sharding.matches(key, name)
   return name:find('^' .. key:gsub('[^%w*]', '%%%0'):gsub('%*', '.*') .. '$') ~= nil
end

---For each member, the layouts that a table by names gives it.
local function byNames(given, members, name)
   local chosen, keyOf = {}, {}
   for _, key in ipairs(require('torch.internal.tree').keys(given)) do
      local isUsed = false
      for _, member in ipairs(members) do
         for _, each in ipairs(member.names) do
            if type(key) == 'string' and sharding.matches(key, each) then
               if
                  chosen[member]
                  and not require('pl.tablex').deepcompare(chosen[member], given[key])
               then
                  raise('%s: %q and %q give %s different layouts', name, keyOf[member], key, each)
               end
               isUsed, chosen[member], keyOf[member] = true, given[key], key
            end
         end
      end
      if not isUsed then
         raise('%s: the module has no parameter or buffer %q', name, tostring(key))
      end
   end
   return chosen
end

---One layout for all is that of the parameters which have its dimension.
local function forAll(list, members)
   local chosen = {}
   for _, member in ipairs(members) do
      chosen[member] = member.isParameter and {} or nil
      for dim, sbp in ipairs(member.isParameter and list or {}) do
         local fits = math.abs(sbp.dim or 0) <= member.tensor.ndim
         chosen[member][dim] = fits and sbp or layouts.BROADCAST
      end
   end
   return chosen
end

local function choose(given, members, mesh, name)
   if isLayouts(given) or type(given) ~= 'table' and type(given) ~= 'function' then
      return forAll(layouts.read(given, mesh, name), members)
   elseif type(given) == 'table' then
      return byNames(given, members, name)
   end
   local chosen = {}
   for _, member in ipairs(members) do
      chosen[member] = given(member.names[1], member.tensor)
   end
   return chosen
end

local OPTIONS = { sbp = true, mesh = true }

---See `nn.Module.toGlobal`.
---@param module nn.Module
---@param given table
function sharding.toGlobal(module, given)
   local name = 'toGlobal'
   local how, members, placements =
      options.known(given, OPTIONS, name), sharding.membersOf(module), {}
   local mesh = meshes.read(how.mesh, name)
   local chosen = choose(how.sbp, members, mesh, name)
   for _, member in ipairs(members) do
      local label = ('%s: %s'):format(name, member.names[1])
      local list = chosen[member] and layouts.read(chosen[member], mesh, label) or {}
      placements[member] = layouts.placementOf()
      for dim, axis in ipairs(mesh.axes) do
         if list[dim] == layouts.PARTIAL then
            raise('%s cannot be a partial sum; make it broadcast or split', label)
         end
         layouts.set(
            placements[member],
            mesh.grid,
            axis,
            list[dim] or layouts.BROADCAST,
            handles.sizesOf(member.tensor),
            label
         )
      end
   end
   sharding.placeAll(module, mesh, placements, members, name)
end

return sharding
