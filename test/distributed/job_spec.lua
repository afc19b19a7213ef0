local ranks = require 'test.support.ranks'
local shell = require 'test.support.shell'

ranks.describe('collectives', { 1, 2, 3 })

local withMpi = ranks.available and describe or pending

withMpi('a job', function()
   -- mpirun may return while the system is still taking down a process that it has killed.
   local function ends(pid)
      for _ = 1, 500 do
         local status = require('pl.utils').readfile('/proc/' .. pid .. '/status')
         if not status or status:find('State:%s*Z') then return true end
         sys.sleep(0.01)
      end
      return false
   end

   -- Runs `code` on two ranks, which must fail and leave neither behind. Returns what it said.
   local function failure(code)
      local start = [[
         local dist, ffi = torch.distributed, require 'ffi'
         ffi.cdef 'int getpid(void); int raise(int signal);'
         local rank = dist.rank()
         io.write(ffi.C.getpid() .. '\n')
         io.flush()
         dist.barrier()
      ]]
      local result = ranks.th(2, { '-e', start .. code })
      assert.is_true(result.status ~= 0 and result.status ~= 124, result.err)
      local processes = 0
      for pid in ('\n' .. result.out):gmatch('%f[^\n](%d+)\n') do
         assert.is_true(ends(pid))
         processes = processes + 1
      end
      assert.are.equal(2, processes)
      return result.err .. result.out
   end

   it('ends when a rank raises an error, even if the others are busy', function()
      local said = failure "if rank == 1 then error('no such picture') end while true do end"
      assert.matches('th: rank 1: [^\n]*no such picture', said)
   end)

   it('ends when a rank is killed', function()
      local said = failure 'if rank == 1 then ffi.C.raise(9) end dist.barrier()'
      assert.matches('rank 1 .*signal 9', said)
   end)

   it('ends when a rank leaves while the others wait for it', function()
      local said = failure [[
         if rank == 0 then
            io.stderr:write(select(2, pcall(dist.recv, torch.ones(2), 1)), '\n')
            dist.barrier()
         end
      ]]
      assert.matches('expects a 2 DoubleTensor, but rank 1 has ended', said)
      assert.matches('rank 0 is at barrier, but rank 1 at the end of the program', said)
   end)

   it('ends when ranks wait for each other beyond the timeout', function()
      local said = failure 'dist.init { timeout = 0.1 } dist.recv(torch.ones(2), 1 - rank)'
      assert.matches('waited 0.1 seconds for rank %d to send a 2 DoubleTensor', said)
   end)

   it('passes the arguments on as they are', function()
      local script = "if torch.distributed.rank() == 1 then io.write(table.concat(arg, '|')) end"
      local result =
         ranks.th(2, { 'a.lua', '-n', '$x y', '--nproc', files = { ['a.lua'] = script } })
      assert.are.same({ out = '-n|$x y|--nproc', err = '', status = 0 }, result)
   end)

   local withOwnNetwork = ranks.haveOwnNetwork and it or pending

   withOwnNetwork('listens on loopback only, even with the settings of a cluster', function()
      local code = [[
         torch.distributed.barrier()
         if torch.distributed.rank() == 0 then io.write(sys.execute('ss -Hltun')) end
         torch.distributed.barrier()
      ]]
      local env = 'OMPI_MCA_btl=tcp,self OMPI_MCA_pml=ucx OMPI_MCA_oob_tcp_if_exclude=lo'
      local result = ranks.th(2, { '-e', code, env = env })
      assert.matches('LISTEN', result.out, 1, true, result.err)
      for address in result.out:gmatch('(%S+):%d+%s') do
         assert.is_true(address == '127.0.0.1' or address == '[::1]', result.out)
      end
   end)

   it("keeps NCCL to loopback, and leaves the program's own sockets alone", function()
      local code = [[
         if torch.distributed.rank() > 0 then return end
         print(os.getenv('NCCL_SOCKET_IFNAME'), os.getenv('NCCL_COMM_ID'))
         print(sys.execute('cat /proc/$PPID/maps /proc/self/maps'):find('loopback.so', 1, true))
         print(os.getenv('LD_PRELOAD') == (os.getenv('PRELOADED') or ''))
      ]]
      local env = 'NCCL_SOCKET_IFNAME=eth NCCL_COMM_ID=head:5000 PRELOADED="$LD_PRELOAD"'
      assert.are.equal('=lo\tnil\nnil\ntrue\n', ranks.th(2, { '-e', code, env = env }).out)
   end)

   it('of one rank does not load MPI, which would start a daemon', function()
      local code = [[
         torch.distributed.allReduce(torch.ones(2))
         print(io.open('/proc/self/maps'):read('*a'):find('libmpi'))
      ]]
      assert.are.equal('nil\n', shell.th({ '-e', code }).out)
   end)

   it('says so if mpirun is missing', function()
      local result = shell.th { '--nproc=2', '-e', '', env = 'PATH=/nowhere' }
      assert.matches("cannot run Open MPI's mpirun", result.err)
   end)
end)

describe('th --nproc', function()
   it('needs a number and a program', function()
      for _, value in ipairs { '0', '1.5', 'a.lua', '99999' } do
         assert.matches('needs a number', shell.th({ '--nproc', value }).err)
      end
      assert.matches('needs a script', shell.th({ '--nproc', '2' }).err)
   end)
end)

describe('torch.distributed.DistributedSampler', function()
   local dataset = { size = function() return 10 end, get = function(_, i) return i end }

   local function indices(options, epoch)
      return torch.distributed.DistributedSampler(dataset, options):indices(epoch or 1)
   end

   it(
      "deals one process's order out to the ranks, and starts again to fill the last round",
      function()
         local whole = indices({}):totable()
         for rank = 0, 2 do
            local own = indices { numReplicas = 3, rank = rank }
            assert.are.equal(4, own:nElement())
            for i = 1, 4 do
               assert.are.equal(whole[(rank + 3 * (i - 1)) % 10 + 1], own[i])
            end
         end
         assert.close(torch.range(1, 10), torch.Tensor(whole):sort())
      end
   )

   it('gives each sample once without padding', function()
      for rank, share in pairs { [0] = { 1, 4, 7, 10 }, { 2, 5, 8 }, { 3, 6, 9 } } do
         local options = { numReplicas = 3, rank = rank, pad = false, shuffle = false }
         assert.are.same(share, indices(options):totable())
      end
      assert.are.equal(0, indices({ numReplicas = 12, rank = 11, pad = false }):nElement())
   end)

   it('leaves the rest out with dropLast', function()
      local options = { numReplicas = 3, rank = 2, dropLast = true, shuffle = false }
      assert.are.same({ 3, 6, 9 }, indices(options):totable())
   end)

   it('has an order for each seed and epoch, and leaves the generator alone', function()
      local state = torch.getRNGState()
      assert.is_true(indices({}, 2):equal(indices({}, 2)))
      assert.is_false(indices({}, 1):equal(indices({}, 2)))
      assert.is_false(indices({ seed = 1 }):equal(indices {}))
      assert.is_true(state:equal(torch.getRNGState()))
   end)

   it('serves a loader', function()
      local sampler = torch.distributed.DistributedSampler(dataset, { numReplicas = 2, rank = 1 })
      local count = 0
      for batch in torch.DataLoader(dataset, { sampler = sampler, batchSize = 2 }):iter() do
         count = count + batch:nElement()
      end
      assert.are.equal(5, count)
   end)

   it('refuses a rank that is not there', function()
      assert.raises(function() indices { numReplicas = 2, rank = 2 } end, 'no rank 2 among 2')
   end)
end)
