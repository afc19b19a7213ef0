/* Device memory, page-locked memory and copies. A block is a mapping of its own, between two pages
 * that fault. It ends as near to the second as its alignment allows, and what is left of its pages
 * holds a pattern. Each device's pages have a protection key; without those, a block is opened when
 * a kernel faults on it, which is slower and opens it to all threads at once. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "emulation.h"

namespace emulation {
namespace {

constexpr size_t ALIGNMENT = 256, MOST_POISONED = 1 << 20;
constexpr char POISON = '\xff'; /* NaN, or -1 */
constexpr int HOST = -1, NOWHERE = -2;

struct Block {
  int device; /* or HOST */
  char *start, *pages;
  size_t bytes, pageBytes;
  Block *next; /* among those that are open */
};

const size_t PAGE = sysconf(_SC_PAGESIZE);
auto &blocks = *new std::map<const char *, Block>;
size_t inUse[MOST_DEVICES];
int keys[MOST_DEVICES];
bool keyed;
Block *opened;
unsigned reachable; /* the set of devices */
struct sigaction earlier[NSIG];

/* The block whose pages hold the address, or NULL. */
Block *blockAround(const char *address) {
  auto next = blocks.upper_bound(address);
  Block *block = next == blocks.begin() ? nullptr : &std::prev(next)->second;
  return block && address < block->pages + block->pageBytes ? block : nullptr;
}

/* The device, HOST for page-locked memory, or NOWHERE. */
int holderOf(const void *address, size_t bytes) {
  const char *first = (const char *)address;
  const Block *block = blockAround(first);
  bool inside = block && first >= block->start && first + bytes <= block->start + block->bytes;
  return inside ? block->device : NOWHERE;
}

void onFault(int number, siginfo_t *facts, void *) {
  Block *block = number == SIGSEGV ? blockAround((const char *)facts->si_addr) : nullptr;
  if (block && !keyed && reachable >> block->device & 1) {
    mprotect(block->pages, block->pageBytes, PROT_READ | PROT_WRITE);
    block->next = std::exchange(opened, block);
    return;
  }
  if (block)
    fatal("%s touched the memory of device %d", reachable ? "another device" : "the host",
          block->device + 1);
  if (reachable)
    fatal(number == SIGSEGV ? "a kernel went out of bounds" : "a kernel used a misaligned address");
  sigaction(number, &earlier[number],
            nullptr); /* it is none of ours, and happens again on return */
}

void prepare() {
  keyed = true;
  for (int &key : keys) keyed = keyed && (key = pkey_alloc(0, PKEY_DISABLE_ACCESS)) >= 0;
  struct sigaction action = {};
  action.sa_sigaction = onFault;
  action.sa_flags = SA_SIGINFO;
  for (int number : {SIGSEGV, SIGILL, SIGTRAP}) sigaction(number, &action, &earlier[number]);
}

void setReachable(unsigned devices) {
  for (int device = 0; keyed && device < MOST_DEVICES; device++)
    pkey_set(keys[device], devices >> device & 1 ? 0 : PKEY_DISABLE_ACCESS);
  for (; opened; opened = opened->next) mprotect(opened->pages, opened->pageBytes, PROT_NONE);
  reachable = devices;
}

size_t roundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

cudaError_t allocate(void **address, size_t bytes, int device) {
  EXCLUSIVELY;
  static std::once_flag once;
  std::call_once(once, prepare);
  openContext();
  counts.allocations++;
  if (bytes > DEVICE_BYTES - (device == HOST ? 0 : inUse[device]))
    return refuse(cudaErrorMemoryAllocation);
  size_t pageBytes = roundUp(bytes, PAGE);
  void *mapping = mmap(nullptr, pageBytes + 2 * PAGE, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return refuse(cudaErrorMemoryAllocation);
  char *pages = (char *)mapping + PAGE, *start = pages + pageBytes - roundUp(bytes, ALIGNMENT);
  mprotect(pages, pageBytes, PROT_READ | PROT_WRITE);
  memset(pages, POISON, bytes <= MOST_POISONED ? pageBytes : PAGE);
  memset(pages + pageBytes - PAGE, POISON, PAGE);
  if (device != HOST) {
    inUse[device] += bytes;
    keyed ? pkey_mprotect(pages, pageBytes, PROT_READ | PROT_WRITE, keys[device])
          : mprotect(pages, pageBytes, PROT_NONE);
  }
  blocks[pages] = {device, start, pages, bytes, pageBytes};
  *address = start;
  return cudaSuccess;
}

void checkGuards(const Block &block) {
  auto intact = [](const char *from, const char *to) {
    return std::all_of(from, to, [](char byte) { return byte == POISON; });
  };
  if (!intact(block.pages, block.start) ||
      !intact(block.start + block.bytes, block.pages + block.pageBytes))
    fatal("a kernel wrote out of bounds, beside a block of %zu bytes", block.bytes);
}

/* Freeing waits for the device, as in CUDA. */
cudaError_t release(void *address, bool host) {
  EXCLUSIVELY;
  const Block *found = blockAround((char *)address);
  if (!found || found->start != address || (found->device == HOST) != host) fatal("freed no block");
  Block block = *found;
  openContext();
  for (int device = 0; device < MOST_DEVICES; device++)
    if (host || device == block.device) finish(device);
  if (!host) {
    Access access(block.device);
    checkGuards(block);
    inUse[block.device] -= block.bytes;
  }
  blocks.erase(block.pages);
  munmap(block.pages - PAGE, block.pageBytes + 2 * PAGE);
  return cudaSuccess;
}

} // namespace

Access::Access(int device) : before(reachable) {
  setReachable(device == ALL ? (1u << MOST_DEVICES) - 1 : 1u << device);
}

Access::~Access() { setReachable(before); }

bool onDevice(const void *address, size_t bytes) {
  EXCLUSIVELY;
  return holderOf(address, bytes) == currentDevice();
}

size_t bytesInUse(int device) {
  EXCLUSIVELY;
  return inUse[device];
}

} // namespace emulation

using namespace emulation;

cudaError_t cudaMalloc(void **address, size_t bytes) {
  return allocate(address, bytes, currentDevice());
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned) {
  return allocate(address, bytes, HOST);
}

cudaError_t cudaFree(void *address) { return release(address, false); }

cudaError_t cudaFreeHost(void *address) { return release(address, true); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *facts, const void *address) {
  EXCLUSIVELY;
  openContext();
  int holder = holderOf(address, 1);
  *facts = {holder == NOWHERE ? cudaMemoryTypeUnregistered
            : holder == HOST  ? cudaMemoryTypeHost
                              : cudaMemoryTypeDevice,
            holder};
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *address, int value, size_t bytes, cudaStream_t stream) {
  if (!onDevice(address, bytes)) return refuse(cudaErrorInvalidValue);
  return submit(stream, [=] { memset(address, value, bytes); });
}

/* Pageable memory is read before the call returns, and a copy to it is waited for. */
cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  EXCLUSIVELY;
  int to = holderOf(target, bytes), from = holderOf(source, bytes);
  bool fromHost = kind == cudaMemcpyHostToDevice, toHost = kind == cudaMemcpyDeviceToHost;
  if ((fromHost ? from >= 0 : from != currentDevice()) ||
      (toHost ? to >= 0 : to != currentDevice()))
    return refuse(cudaErrorInvalidValue);
  if ((char *)target < (const char *)source + bytes &&
      (const char *)source < (char *)target + bytes)
    fatal("the two sides of a copy overlap");
  if (isCapturing(stream) && (fromHost || toHost)) fatal("a capture holds an address of the host");
  if (from == NOWHERE) {
    std::vector<char> staged((const char *)source, (const char *)source + bytes);
    return submit(stream,
                  [=, staged = std::move(staged)] { memcpy(target, staged.data(), bytes); });
  }
  cudaError_t error = submit(stream, [=] { memcpy(target, source, bytes); });
  return error || to != NOWHERE ? error : cudaStreamSynchronize(stream);
}

cudaError_t cudaMemcpyPeerAsync(void *target, int to, const void *source, int from, size_t bytes,
                                cudaStream_t stream) {
  EXCLUSIVELY;
  if (holderOf(target, bytes) != to || holderOf(source, bytes) != from)
    return refuse(cudaErrorInvalidValue);
  return submit(stream, [=] {
    Access access(Access::ALL);
    memcpy(target, source, bytes);
  });
}
