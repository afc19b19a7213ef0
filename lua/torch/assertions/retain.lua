---busted forgets the modules and globals that a spec file loaded, but TH's declarations and
---Torch's classes can be made only once. This hands the next file the ones that exist.
local PACKAGES =
   'torch nn optim image nngraph graph gnuplot vision paths sys xlua cutorch cunn cudnn'

local isOwn = {}
for name in PACKAGES:gmatch('%S+') do
   isOwn[name] = true
end

local modules, globals = {}, {}

---Brings everything back at once, as loading one package loads others and sets their globals.
---@param wanted string
---@return any
local function restore(wanted)
   for name, module in pairs(modules) do
      package.loaded[name] = module
   end
   for name, value in pairs(globals) do
      if rawget(_G, name) == nil then rawset(_G, name, value) end
   end
   return modules[wanted]
end

---Notes what has been loaded so far. busted leaves `package.preload` alone.
---@return nil, true # which lets busted's other subscribers run
return function()
   for name, module in pairs(package.loaded) do
      -- A module that is still loading is marked with a userdata.
      if isOwn[name:match('^[^.]*')] and type(module) ~= 'userdata' then
         modules[name], package.preload[name] = module, restore
         globals[name] = rawget(_G, name)
      end
   end
   globals.include = rawget(_G, 'include')
   return nil, true
end
