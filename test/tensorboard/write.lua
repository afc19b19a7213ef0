-- Writes the runs that check.py reads, and is then killed: th write.lua FOLDER
local SummaryWriter, root = torch.tensorboard.SummaryWriter, arg[1]

local writer = SummaryWriter(root .. '/kinds')
for step, value in ipairs { 0.5, 0, -3, 0 / 0, math.huge, -math.huge } do
   writer:addScalar('loss/é', value, step, { walltime = 1000 + step })
end
writer:addScalar('exact', 1 + 2 ^ -40, 2 ^ 40, { doublePrecision = true })
writer:addScalar('new', torch.HalfTensor { 1.5 }, { globalStep = 7, newStyle = true })
writer:addScalars('both/ways', { up = 1, ['../down'] = -1 }, 3)

local values = torch.range(1, 100000):sin():pow(3)
writer:addHistogram('default', values, 1)
writer:addHistogram('even', values, 1, { bins = 17 })
writer:addHistogram('edges', values, 1, { bins = { -1, -0.25, 0, 0.5, 1 } })
writer:addHistogram('broken', torch.Tensor { 1, 0 / 0, 2, math.huge }, 1)
writer:addHistogram('lost', torch.Tensor { 0 / 0 }, 1)

local pixels = torch.range(0, 10 * 3 * 4 * 5 - 1):fmod(256):view(10, 3, 4, 5)
writer:addImages('batch', pixels:byte(), 1)
writer:addImage('floats', pixels[2] / 255, 1)
writer:addImage('last', pixels[2]:permute(2, 3, 1):byte(), 1, { dataformats = 'HWC' })
writer:addImage('grey', pixels[2][1]:byte(), 1, { dataformats = 'HW' })

for line in io.lines(root .. '/texts.json') do
   writer:addText('texts', require('cjson').decode(line), { markdown = false })
end
writer:addText('marked', '**bold**', 1)
writer:addText('stray', 'a\255b', 1)

-- The second run goes on from a checkpoint after step 3, and has not come as far as the first.
for run, steps in ipairs { { 1, 6 }, { 4, 5 } } do
   local resumed = SummaryWriter(root .. '/resumed', { purgeStep = run == 2 and 4 or nil })
   for step = steps[1], steps[2] do
      resumed:addScalar('loss', run, step)
      resumed:addScalars('pair', { a = run }, step)
   end
end

os.execute('kill -9 $PPID')
