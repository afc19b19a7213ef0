/* Runs a grid: block after block, with a fiber for each thread. Fibers switch by _longjmp, since
 * swapcontext makes a system call each time. */
#undef _FORTIFY_SOURCE /* it forbids a jump to another stack */
#include <cuda_runtime.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdlib>
#include <vector>

#include "emulation.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emulation {
namespace {

constexpr int WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 128 << 10;

enum State { READY, AT_BARRIER, AT_SHUFFLE, DONE };

struct Fiber {
  jmp_buf context;
  bool made;
  State state;
  const void *barrier; /* which one it waits at */
  int value, lane;     /* of a shuffle */
};

Fiber fibers[MOST_THREADS], *running;
jmp_buf scheduler;
void (*body)(const void *);
const void *closure;

/* The number of the i-th of `count` to run. */
unsigned inTurn(unsigned i, unsigned count) {
  static const char *order = getenv("MOONFLOW_EMULATED_ORDER");
  static const bool reverse = order && strcmp(order, "reverse") == 0;
  return reverse ? count - 1 - i : i;
}

void pause(State state) {
  running->state = state;
  if (!_setjmp(running->context)) _longjmp(scheduler, 1);
}

void serve() {
  for (;;) {
    body(closure);
    pause(DONE);
  }
}

/* Stacks start at different places in a page, or their tops would share a few sets of the cache. */
[[noreturn]] void start(Fiber *fiber) {
  void *stack =
      mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ucontext_t context;
  if (stack == MAP_FAILED || mprotect(stack, 1, PROT_NONE) != 0 || getcontext(&context) != 0)
    fatal("cannot make a fiber");
  context.uc_stack = {stack, 0, STACK_BYTES - (size_t)(fiber - fibers) % 64 * 64};
  context.uc_link = nullptr;
  makecontext(&context, serve, 0);
  fiber->made = true;
  setcontext(&context);
  fatal("cannot start a fiber");
}

__attribute__((noinline)) void resume(unsigned t) {
  running = &fibers[t];
  threadIdx = {t % blockDim.x, t / blockDim.x % blockDim.y, t / blockDim.x / blockDim.y};
  if (_setjmp(scheduler)) return;
  if (!running->made) start(running);
  _longjmp(running->context, 1);
}

/* Until each thread is done or at a barrier. */
void runWarp(unsigned first, unsigned lanes) {
  for (;;) {
    Fiber *warp = &fibers[first];
    int shuffling = 0, values[WARP];
    for (unsigned i = 0; i < lanes; i++) {
      resume(first + inTurn(i, lanes));
      shuffling += running->state == AT_SHUFFLE;
    }
    if (shuffling == 0) return;
    if (shuffling < WARP) fatal("only %d threads of a warp take part in a shuffle", shuffling);
    for (int i = 0; i < WARP; i++) values[i] = warp[warp[i].lane % WARP].value;
    for (int i = 0; i < WARP; i++) warp[i].value = values[i];
  }
}

void runBlock(unsigned threads) {
  unsigned warps = (threads + WARP - 1) / WARP;
  do {
    for (unsigned i = 0; i < warps; i++) {
      unsigned first = inTurn(i, warps) * WARP;
      runWarp(first, std::min<unsigned>(WARP, threads - first));
    }
    for (unsigned t = 1; t < threads; t++)
      if (fibers[t].state != fibers[0].state ||
          (fibers[t].state == AT_BARRIER && fibers[t].barrier != fibers[0].barrier))
        fatal("threads 0 and %u of a block do not reach the same barrier", t);
  } while (fibers[0].state != DONE);
}

bool fits(dim3 grid, dim3 block) {
  uint64_t threads = (uint64_t)block.x * block.y * block.z;
  return threads >= 1 && threads <= MOST_THREADS && block.z <= 64 && grid.x >= 1 &&
         grid.x <= INT32_MAX && grid.y >= 1 && grid.y <= 65535 && grid.z >= 1 && grid.z <= 65535;
}

} // namespace

cudaError_t launch(const cudaLaunchConfig_t &config, void (*call)(const void *), const void *given,
                   size_t bytes) {
  if (!fits(config.gridDim, config.blockDim)) return refuse(cudaErrorInvalidConfiguration);
  if (config.dynamicSmemBytes > 0 || config.numAttrs > 0) return refuse(cudaErrorNotSupported);
  std::vector<std::max_align_t> copy(bytes / sizeof(std::max_align_t) + 1);
  memcpy(copy.data(), given, bytes);
  return submit(config.stream, [config, call, copy = std::move(copy)] {
    gridDim = config.gridDim, blockDim = config.blockDim;
    body = call, closure = copy.data();
    for (unsigned z = 0; z < gridDim.z; z++)
      for (unsigned y = 0; y < gridDim.y; y++)
        for (unsigned x = 0; x < gridDim.x; x++) {
          blockIdx = {inTurn(x, gridDim.x), inTurn(y, gridDim.y), inTurn(z, gridDim.z)};
          runBlock(blockDim.x * blockDim.y * blockDim.z);
        }
  });
}

} // namespace emulation

using namespace emulation;

void __syncthreads() {
  running->barrier = __builtin_return_address(0);
  pause(AT_BARRIER);
}

int __shfl_sync(unsigned mask, int value, int lane) {
  if (mask != 0xffffffff || lane < 0) fatal("a shuffle of part of a warp, or from lane %d", lane);
  running->value = value, running->lane = lane;
  pause(AT_SHUFFLE);
  return running->value;
}
