---llama.cpp's side of the benchmark: th bench/llama/worker.lua LLAMA_BENCH. bench/Worker.lua
---describes the requests. The times are those that llama-bench reports, without its loading.
local hub = require 'torch.hub'
local json = require 'cjson'
local utils = require 'pl.utils'
local writeModel = require 'bench.llama.gguf'

local program, threads = arg[1], tostring(torch.getnumthreads())

---The types that stand for Moonflow's `weights`. A row takes the faster.
local KINDS = { bfloat16 = { 'BF16', 'F16' }, int8 = { 'Q8_0' }, int4 = { 'Q4_0' } }

local function secondsOf(setting, count)
   local command = { program, '-t', threads, '-r', tostring(count), '-o', 'json', unpack(setting) }
   local ok, _, out, err = utils.executeex(utils.quote_arg(command))
   if not ok then error(('%s failed: %s'):format(program, err:match('([^\n]*)%s*$')), 0) end
   return json.decode(out)[1].avg_ns * count / 1e9
end

local requests, chosen = {}, nil

function requests.device() end

function requests.prepare(_, case, name, weights, tokens)
   local least, prompt, written =
      math.huge, case == 'prompt' and tokens or '0', case == 'prompt' and '0' or tokens
   for _, kind in ipairs(KINDS[weights]) do
      local path = ('build/bench-%s.gguf'):format(kind)
      writeModel(path, hub.json(name, 'config.json'), kind)
      for _, fused in ipairs { '0', '1' } do
         local setting = { '-m', path, '-p', prompt, '-n', written, '-fa', fused }
         local seconds = secondsOf(setting, 2)
         if seconds < least then
            least, chosen = seconds, setting
         end
      end
   end
end

function requests.time(count) return secondsOf(chosen, count) end

for line in io.lines() do
   local words = utils.split(line)
   local ok, answer = pcall(requests[words[1]], unpack(words, 2))
   io.write(ok and 'ok ' or 'error ', tostring(answer or ''):match('[^\n]*'), '\n')
   io.flush()
end
