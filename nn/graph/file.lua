---Graph files. TH writes the graph, and keeps a note for Lua: how arguments and results are nested.
local TH = require 'torch.internal.TH'
local cjson = require 'cjson.safe'
local ffi = require 'ffi'
local guards = require 'nn.graph.guards'
local packing = require 'nn.graph.packing'

local C = TH.C

local file = {}

local json = cjson.new()
json.encode_max_depth(1000)

---@param plan nn.graph.Plan
---@param path string
function file.save(plan, path)
   local _, plainResults = packing.form(plan.results)
   if not plainResults or plan.arguments and not select(2, packing.form(plan.arguments)) then
      TH.raise(
         'save: the arguments and results of a graph in a file cannot be objects or functions'
      )
   end
   local note = assert(json.encode { form = plan.form, results = plan.results })
   TH.call(C.TH_saveGraph, TH.scope, plan.handle, path, note)
end

---The skeleton of so many tensors in a row, for a graph that a program in C has saved.
local function inRow(count)
   local tensors = {}
   for i = 1, count do
      tensors[i] = torch.Tensor()
   end
   return select(2, packing.flatten(unpack(tensors)))
end

local function tryRestoring(note)
   return packing.restore(note.results, {}), packing.form(note.results)
end

---@param path string
---@param passes? string
---@return nn.graph.Plan
function file.load(path, passes)
   local handle = ffi.gc(TH.call(C.TH_loadGraph, path, passes), C.TH_freeGraph)
   local text = ffi.string(C.TH_graphNote(handle))
   local note = text == '' and { results = inRow(C.TH_graphOutputCount(handle)) }
      or json.decode(text)
   if not pcall(tryRestoring, note) then
      TH.raise('%s: the file is damaged: it does not say how its results are arranged', path)
   end
   return {
      handle = handle,
      form = note.form,
      results = note.results,
      calls = {},
      effects = {},
      leaves = {},
      guards = guards.new(),
   }
end

return file
