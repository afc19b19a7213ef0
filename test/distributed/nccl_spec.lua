local emulation = require 'test.ranks.emulation'
local ranks = require 'test.support.ranks'

if not paths.filep(emulation.folder .. '/libTHD-nccl-emulated.so') then
   return pending('the NCCL transport, which needs a build with MOONFLOW_CUDA_HOST, MPI and NCCL')
end

ranks.describe('cuda', { 4 }, { name = 'emulated CUDA and NCCL', env = emulation.env })

describe('a job on emulated NCCL', function()
   local function run(code)
      local start = [[
         local standIn = require('test.ranks.emulation').adopt()
         require 'cutorch'
         local dist = torch.distributed
         local rank = dist.rank()
         cutorch.setDevice(rank + 1)
         local x = torch.CudaTensor(2):fill(1)
      ]]
      return ranks.th(2, { '-e', start .. code, env = emulation.env })
   end

   -- Runs `code` on two ranks, which must fail before either has x's sum. Returns what it said.
   local function failure(code)
      local result = run(code .. " io.stderr:write('the sum is ', x:sum())")
      assert.are.equal(1, result.status, result.err)
      assert.not_matches('the sum is', result.err)
      assert.not_matches('emulated CUDA', result.err)
      return result.err
   end

   it('ends when a rank is stuck, while the others wait for their devices', function()
      local said = failure [[
         dist.allReduce(x)
         x:sum()
         dist.barrier()
         if rank == 1 then standIn.standIn_cutLink(false) else dist.init { timeout = 0.5 } end
         dist.allReduce(x, { op = 'avg' })
      ]]
      assert.matches('rank 0 [^\n]*0.5 seconds for NCCL to finish [^\n]*allReduce %(avg', said)
   end)

   it('ends when a rank does not come to start NCCL', function()
      local said = failure [[
         dist.barrier()
         if rank == 1 then standIn.standIn_cutLink(false) else dist.init { timeout = 0.5 } end
         dist.allReduce(x)
      ]]
      assert.matches('0.5 seconds for NCCL to reach the others at allReduce', said)
   end)

   it('ends when NCCL notices a broken link', function()
      local said = failure [[
         dist.allReduce(x)
         x:sum()
         if rank == 1 then standIn.standIn_cutLink(true) end
         dist.broadcast(x, 1)
      ]]
      assert.matches('rank 1 cannot go on: [^\n]*network error: [^\n]*closed by remote peer', said)
   end)

   it('says that two ranks are on one GPU', function()
      local said = failure 'cutorch.setDevice(1) dist.allReduce(torch.CudaTensor(2))'
      assert.matches('allReduce [^\n]* failed: NCCL: invalid usage: Duplicate GPU detected', said)
   end)

   it('ends a rank that has run ahead alone, and lets no other call meet that one', function()
      local said = failure [[
         for _ = 1, 3 do dist.allReduce(x) end
         x:sum()
         if rank == 1 then
            sys.sleep(0.1) -- by when the elements of rank 0 have come
            pcall(dist.allReduce, x, { op = 'product' })
         end
         dist.allReduce(x)
      ]]
      assert.matches(
         'rank 0 cannot go on: the ranks disagree: .*rank 1 at allReduce %(product',
         said
      )
   end)

   -- For this and the next, the stand-in has an exit handler that objects to being first.
   -- The sanitizer warns of the emulation's fibers at an exit.
   it("finishes its collectives at exit, before NCCL's exit handlers #unsanitized", function()
      local result = run 'dist.allReduce(x) dist.allReduce(x, { asyncOp = true })'
      assert.are.same({ out = '', err = '', status = 0 }, result)
   end)

   it('ends when a rank raises an error with a collective under way', function()
      local said = failure [[
         for _ = 1, 3 do dist.allReduce(x) end
         if rank == 1 then sys.sleep(100) end
         dist.allReduce(x)
         error('no such picture')
      ]]
      assert.matches('th: rank 0: [^\n]*no such picture', said)
   end)
end)

describe('the NCCL transport, alone and without MPI,', function()
   it('gives the input of each collective back', function()
      local said = sys.execute(('"%s/nccl-alone-emulated" 2>&1; echo $?'):format(emulation.folder))
      assert.matches('^%d%d cases, 0 failed\n0$', said)
   end)
end)
