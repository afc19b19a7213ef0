---Tells whose code a stack frame runs, and describes errors by the program's frames.
local type = type -- Programs use this global for variables of their own.

local frames = {}

local root = debug.getinfo(1, 'S').source:match('^(.*)th/frames%.lua$')

local MOST_FRAMES, DEEPEST_LEVEL = 20, 200

---Whether code belongs to a package that is installed beside Moonflow's, or is one of them.
---@param source string as `debug.getinfo` gives it
---@return boolean
function frames.isInstalled(source) return source:sub(1, #root) == root end

---Whether code belongs to one of Moonflow's packages.
---@param package string
---@param source string
---@return boolean
function frames.isIn(package, source) return source:find(root .. package .. '/', 1, true) == 1 end

---@param frame debuginfo
---@return string
local function describeFrame(frame)
   local place = frame.short_src .. (frame.currentline > 0 and ':' .. frame.currentline or '')
   if frame.what == 'main' then return place .. ': in main chunk' end
   if frame.name then return ("%s: in function '%s'"):format(place, frame.name) end
   return ('%s: in function <%s:%d>'):format(place, frame.short_src, frame.linedefined)
end

---A handler for `xpcall`: adds the program's frames to an error, and none of the framework's.
---@param problem any
---@return string
function frames.describe(problem)
   -- On a full stack, LuaJIT crashes or hangs if it has to tell of a trace. So this calls no
   -- function that may be compiled, and is none itself.
   if type(problem) == 'string' and problem:find('stack overflow$') then return problem end
   local isOwnSource, lines = require('torch.internal.TH').isOwnSource, {}
   for level = 2, DEEPEST_LEVEL do
      local frame = debug.getinfo(level, 'Sln')
      if not frame then break end
      if not isOwnSource(frame.source) and not frames.isIn('th', frame.source) then
         lines[#lines + 1] = #lines < MOST_FRAMES and describeFrame(frame) or '...'
         if #lines > MOST_FRAMES then break end
      end
   end
   if #lines == 0 then return tostring(problem) end
   return tostring(problem) .. '\nstack traceback:\n\t' .. table.concat(lines, '\n\t')
end

jit.off(frames.describe)

return frames
