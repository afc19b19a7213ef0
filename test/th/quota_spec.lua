-- The kernel's files about cgroups are made up, and mounted where only one process sees them.
local shell = require 'test.support.shell'

local SCRIPT = [[
mount --bind cgroup /proc/$$/cgroup && mount --bind usual /sys/fs/cgroup &&
   sed "s|@|$PWD|" mounts >mountinfo && mount --bind mountinfo /proc/$$/mountinfo && exec "$@"
]]

local V2 = '30 20 0:26 %s @/v\\0402 rw shared:4 - cgroup2 cgroup2 rw\n'
local V1 = '31 20 0:27 / @/sets rw - cgroup cgroup rw,cpuset\n'
   .. '32 20 0:28 %s @/v1 rw - cgroup cgroup rw,cpu,cpuacct\n'

local function run(files, code, env)
   files.enter, files['usual/cgroup.procs'] = SCRIPT, ''
   env = ('-u OMP_NUM_THREADS %s unshare -rm sh enter'):format(env or '')
   return shell.th { '-e', code, files = files, env = env }
end

local function threadsWith(files, env)
   local result = run(files, 'io.write(torch.getnumthreads())', env)
   return tonumber(result.out) or error(result.err)
end

local function version2(path, limits, top)
   local files = { cgroup = '0::' .. path .. '\n', mounts = V2:format(top or '/') }
   for folder, limit in pairs(limits) do
      files['v 2' .. folder .. '/cpu.max'] = limit .. '\n'
   end
   return files
end

local function version1(path, limits, top)
   local files = {
      cgroup = ('3:cpuset:/other\n2:cpu,cpuacct:%s\n0::/\n'):format(path),
      mounts = V2:format('/') .. V1:format(top or '/'),
   }
   for folder, limit in pairs(limits) do
      files['v1' .. folder .. '/cpu.cfs_quota_us'] = limit .. '\n'
      files['v1' .. folder .. '/cpu.cfs_period_us'] = '50000\n'
   end
   return files
end

local CORES = tonumber(run(version2('/', {}), 'io.write(torch.getnumcores())').out) or 0

local withCores = CORES >= 2 and describe or pending

withCores('the default number of threads', function()
   it('is the quota of processor time, rounded up', function()
      assert.are.equal(1, threadsWith(version2('/', { [''] = '20000 100000' })))
      assert.are.equal(1, threadsWith(version2('/', { [''] = '200000 200000' })))
      assert.are.equal(2, threadsWith(version2('/', { [''] = '110000 100000' })))
      assert.are.equal(1, threadsWith(version1('/', { [''] = 50000 })))
      assert.are.equal(2, threadsWith(version1('/', { [''] = 75000 })))
   end)

   it('is the number of cores under no limit, a higher one, or files that make no sense', function()
      for _, limit in ipairs { 'max 100000', '900000000 1000', '', '5000 0' } do
         assert.are.equal(CORES, threadsWith(version2('/', { [''] = limit })))
      end
      assert.are.equal(CORES, threadsWith(version1('/', { [''] = -1 })))
      assert.are.equal(CORES, threadsWith { cgroup = 'junk', mounts = 'junk - cgroup2' })
   end)

   it("follows the tightest limit among the group's ancestors, and no other group's", function()
      local limits = { ['/a'] = '800000 100000', ['/a/b'] = '1000 1000', ['/a/b/c'] = 'max 1000' }
      assert.are.equal(1, threadsWith(version2('/a/b/c', limits)))
      assert.are.equal(math.min(CORES, 8), threadsWith(version2('/a/bc', limits)))
      assert.are.equal(1, threadsWith(version1('/a/b', { ['/a'] = 50000, ['/a/b'] = -1 })))
      assert.are.equal(CORES, threadsWith(version2('/../x', { [''] = '1000 1000' })))
   end)

   it("finds the group where a container's mount starts below the root", function()
      assert.are.equal(1, threadsWith(version1('/pods/7/job', { ['/job'] = 50000 }, '/pods/7')))
      assert.are.equal(CORES, threadsWith(version1('/pods/77', { [''] = 50000 }, '/pods/7')))
      assert.are.equal(1, threadsWith { cgroup = '0::/\n', mounts = '', ['usual/cpu.max'] = '1 1' })
   end)

   it('stays within the affinity mask', function()
      local core = sys.execute('taskset -cp $$'):match(': (%d+)')
      local files = version2('/', { [''] = '200000 100000' })
      assert.are.equal(1, threadsWith(files, 'taskset -c ' .. core))
   end)

   it('gives way to OMP_NUM_THREADS, unless that is empty', function()
      local files = version2('/', { [''] = '1000 1000' })
      assert.are.equal(3, threadsWith(files, 'OMP_NUM_THREADS=3'))
      assert.are.equal(1, threadsWith(files, 'OMP_NUM_THREADS='))
   end)

   it('holds for matrix products and new threads, until setnumthreads', function()
      local code = [[
         local function running() return #paths.dir('/proc/self/task') - 2 end
         torch.inverse(torch.randn(300, 300) * torch.randn(300, 300))
         print(torch.getnumcores(), running())
         require('threads').Thread('io.write(require("torch").getnumthreads(), "\\n")'):free()
         torch.setnumthreads(3)
         torch.ones(1e6):exp()
         print(torch.getnumthreads(), running())
      ]]
      assert.are.equal('1\t1\n1\n3\t3\n', run(version2('/', { [''] = '1000 1000' }), code).out)
   end)
end)
