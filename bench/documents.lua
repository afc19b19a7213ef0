---A run's results as files: Markdown to read, JSON to compare against, and a chart. The
---Markdown and the chart are for the manual, so they have the measurements without the targets.
local json = require 'cjson'
local output = require 'torch.io.output'
local report = require 'bench.report'
local utils = require 'pl.utils'

local documents = {}

local VERSION = 1

local function escape(text) return (text:gsub('[|<*`\\]', '\\%0')) end

---@param run bench.Run
local function markdown(run)
   local function line(cells, remark)
      local escaped = {}
      for i, cell in ipairs(cells) do
         escaped[i] = escape(cell)
      end
      return ('| %s | %s |'):format(table.concat(escaped, ' | '), escape(remark or ''))
   end
   local lines = {
      (report.conditions(run):gsub('\n', '. ')) .. '.',
      '',
      line(report.COLUMNS),
      '|---|--:|--:|--:|---|',
   }
   for _, result in ipairs(run.results) do
      table.insert(lines, line(report.cells(result), report.remark(result)))
   end
   return table.concat(lines, '\n') .. '\n'
end

local LEFT, ROW, UNIT, LONGEST = 260, 24, 90, 4.5

local SVG = [[
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d"
  font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
%s
<path d="M%d 4V%d" stroke="black" stroke-dasharray="3"/>
<text x="%d" y="%d" text-anchor="middle">PyTorch</text>
</svg>
]]

local BAR = [[
<g transform="translate(%d %d)"><text x="-8" y="13" text-anchor="end">%s</text>
<rect width="%.0f" height="17" fill="#3f6fb5"/><text x="%.0f" y="13">%.2f×</text></g>]]

---A bar for the speed of each whole model in float, which leaves out the rows of single ops.
---@param run bench.Run
local function chart(run)
   local bars = {}
   for _, result in ipairs(run.results) do
      if
         result.pytorch
         and not result.memory
         and result.pytorch > 5e-3
         and result.ratio < 10
         and not result.name:find('^tensor/')
         and not result.name:find('^bfloat16/')
      then
         local width = UNIT * math.min(result.ratio, LONGEST)
         table.insert(
            bars,
            BAR:format(LEFT, 8 + ROW * #bars, result.name, width, width + 6, result.ratio)
         )
      end
   end
   local bottom = 8 + ROW * #bars
   return SVG:format(
      LEFT + UNIT * LONGEST + 60,
      bottom + ROW,
      table.concat(bars, '\n'),
      LEFT + UNIT,
      bottom,
      LEFT + UNIT,
      bottom + 15
   )
end

---@param run bench.Run
---@param stem string the files' path, less its extension
function documents.write(run, stem)
   output.replace(stem .. '.md', markdown(run), 'bench')
   output.replace(stem .. '.json', json.encode { version = VERSION, run = run } .. '\n', 'bench')
   output.replace(stem .. '.svg', chart(run), 'bench')
end

---The ratio of each row, by name, in the JSON of an earlier run.
---@param path string
---@return table<string, number>
function documents.readRatios(path)
   local ok, saved = pcall(json.decode, assert(utils.readfile(path)))
   if not ok or type(saved) ~= 'table' or saved.version ~= VERSION then
      error(("%s does not hold a benchmark's results in version %d"):format(path, VERSION), 0)
   end
   local ratios = {}
   for _, result in ipairs(saved.run.results) do
      ratios[result.name] = result.ratio
   end
   return ratios
end

return documents
