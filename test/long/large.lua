-- th test/long/large.lua
-- A tensor of more than 2^31 elements. It takes 7 GB of memory and 2 GB in the temporary folder.
local ROWS, COLUMNS = 2 ^ 15 + 1, 2 ^ 16
local COUNT, FAR = ROWS * COLUMNS, 2 ^ 31 + 5

local function check(what, expected, actual)
   assert(actual == expected, ('%s: expected %.0f, got %.0f'):format(what, expected, actual))
   print(what .. ': ok')
end

local x = torch.ByteTensor(COUNT):fill(2)
check('fill and sum', 2 * COUNT, x:sum())
x[FAR] = 9
x:add(1)
check('an element', 10, x[FAR])
check('a view', 10, x:view(ROWS, COLUMNS):t()[5][ROWS])
check('the place of the maximum', FAR, select(2, x:max(1))[1])
check('index', 10, x:index(1, torch.LongTensor { FAR })[1])
x:indexFill(1, torch.LongTensor { COUNT }, 4)
check('indexFill', 4, x:storage()[COUNT])
check('a column', 3 * ROWS + 7, x:view(ROWS, COLUMNS):select(2, 5):sum())

local path = os.tmpname()
local function checkCopy(what, copy)
   check(what, 3 * COUNT + 8, copy:sum())
   assert(copy[FAR] == 10 and copy[COUNT] == 4, what)
   copy:set()
end
checkCopy('clone', x:clone())
torch.save(path, x)
checkCopy('save and load', torch.load(path))
torch.safetensors.save(path, { x = x })
checkCopy('safetensors', torch.safetensors.load(path).x)
os.remove(path)
