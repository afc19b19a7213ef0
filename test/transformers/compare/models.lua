-- Compares models with Hugging Face's: their outputs, losses, gradients and texts, and the files
-- and adapters that each side writes for the other.
package.path = './?.lua;' .. package.path
local safetensors = require 'torch.safetensors'
local shell = require 'test.support.shell'
local transformers = require 'transformers'
local utils = require 'pl.utils'

local options = require 'pl.lapp' [[
Compares models with Hugging Face's.
  --python (default python3)  a Python that has transformers, peft and sentence-transformers
  <models> (default "")       only the models whose names contain this text
]]

local TOLERANCE = 1e-4

local root, cases, failures = shell.folder(), {}, 0

local function askPython(step)
   local command = { options.python, 'test/transformers/compare/models.py', step, root }
   assert(shell.succeeds(utils.quote_arg(command)), 'Hugging Face failed')
end

-- The difference is measured against the largest number, where that is above 1.
local function compare(case, what, expected, actual)
   expected, actual = expected:double(), actual:detach():double():view(expected:size())
   local difference = (expected - actual):abs():max()
   local isClose = difference <= TOLERANCE * math.max(torch.abs(expected):max(), 1)
   table.insert(case.report, ('%s %.1e%s'):format(what, difference, isClose and '' or ' FAILS'))
   failures = failures + (isClose and 0 or 1)
end

local function call(model, given, labels)
   if given.pixel_values then return model(given.pixel_values, { labels = labels }) end
   return model(given.input_ids + 1, {
      attentionMask = given.attention_mask,
      tokenTypeIds = given.token_type_ids and given.token_type_ids + 1,
      labels = labels,
   })
end

local function outputOf(model, given)
   local result = torch.noGrad(call, model, given)
   local output, mask = result.logits or result.lastHiddenState, given.attention_mask
   if output:dim() < 3 or not mask then return output end
   return nn.functional.mul(output, mask:float():view(mask:size(1), -1, 1))
end

local function compareTraining(case, model, given)
   local labels = given.labels
   labels = case.name:find('marco') and labels:float()
      or (labels + 1):maskedFill(labels:lt(0), -100)
   local loss, squares = call(model:requireGrad(), given, labels).loss, 0
   loss:backward()
   for _, parameter in ipairs(model:parameters()) do
      squares = squares + parameter.grad:double():norm() ^ 2
   end
   compare(case, 'loss', given.loss, loss)
   compare(case, 'gradient', given.gradient, torch.Tensor { math.sqrt(squares) })
end

local function run(case)
   local given = safetensors.load(case.folder .. '/expected.safetensors')
   local function load() return transformers.load(case.model, { weights = 'float' }) end
   local model = load()
   assert(model.head == case.head, model.head)
   case.output = outputOf(model, given)
   compare(case, 'output', given.output, case.output)
   model:save(case.folder .. '/saved')
   if given.written then
      local how =
         { maxNewTokens = 24, minNewTokens = 24, repetitionPenalty = 1.3, doSample = false }
      local written = model:generate(given.input_ids[2] + 1, how)
      compare(case, 'text', given.written:ne(-1), torch.LongTensor(written):eq(given.written + 1))
   end
   if given.labels then compareTraining(case, model, given) end
   if given.adapted then
      compare(
         case,
         "PEFT's",
         given.adapted,
         outputOf(load():loadAdapter(case.folder .. '/peft'), given)
      )
   end
   if case.texts then
      local embed = transformers.Embedder(case.model)
      case.vectors = embed(case.texts)
      compare(case, 'vectors', given.vectors, case.vectors)
      embed:save(case.folder .. '/embedder')
   end
   for _, parameter in
      ipairs(model:addAdapter({ r = 4, targetModules = 'all-linear' }):parameters())
   do
      if parameter:requiresGrad() then parameter:detach():uniform(-0.03, 0.03) end
   end
   model:saveAdapter(case.folder .. '/adapter')
   model:save(case.folder .. '/merged')
   case.adapted = outputOf(model, given)
end

local function main()
   assert(utils.writefile(root .. '/cases.json', require('cjson').encode(cases)))
   askPython 'answer'
   for _, case in ipairs(cases) do
      case.report = {}
      run(case)
   end
   askPython 'reload'
   for _, case in ipairs(cases) do
      local reloaded = safetensors.load(case.folder .. '/reloaded.safetensors')
      compare(case, 'saved', case.output, reloaded.saved)
      compare(case, 'our adapter', case.adapted, reloaded.adapted)
      compare(case, 'merged', case.adapted, reloaded.merged)
      if case.texts then compare(case, 'our embedder', case.vectors, reloaded.vectors) end
      print(('%s\n   %s'):format(case.name, table.concat(case.report, ', ')))
   end
end

for i, case in ipairs(require 'test.transformers.compare.cases') do
   if case.name:find(options.models, 1, true) then
      case.folder = root .. '/' .. i
      case.model, cases[#cases + 1] = case.config and case.folder .. '/model' or case.name, case
      assert(paths.mkdir(case.folder))
   end
end
assert(#cases > 0, 'no model has such a name')
torch.manualSeed(1)
local ok, problem = xpcall(main, debug.traceback)
paths.rmall(root, 'yes')
if not ok then utils.quit(1, '%s', problem) end
if failures > 0 then utils.quit(1, '%d comparisons failed', failures) end
