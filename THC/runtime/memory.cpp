/* Raw memory for TH's caching allocator, and copies between the host and the devices. */
#include <mutex>

#include "TH/autograd.h"
#include "TH/copy.h"
#include "core/allocator.h"
#include "core/storage.h"
#include "runtime/runtime.h"

namespace thc {
namespace {

/* The device that holds an address: TH_CPU or TH_PINNED for the host, and -1 on failure. */
THDevice locate(const void *address) {
  cudaPointerAttributes facts;
  if (!activate(latestDevice()) ||
      !check(cudaPointerGetAttributes(&facts, address), "locate memory"))
    return -1;
  if (facts.type == cudaMemoryTypeDevice) return facts.device + 1;
  return facts.type == cudaMemoryTypeUnregistered ? (THDevice)TH_CPU : (THDevice)TH_PINNED;
}

bool isHost(THDevice device) { return device == TH_CPU || device == TH_PINNED; }

bool queueCopy(THDevice device, void *target, const void *source, int64_t bytes,
               cudaMemcpyKind kind) {
  return activate(device) &&
         (kind == cudaMemcpyDeviceToDevice ||
          checkNotCapturing(device, "copy to or from the host")) &&
         check(cudaMemcpyAsync(target, source, bytes, kind, currentStream(device)), "copy memory");
}

/* The copy takes its place in the current streams of both devices. */
bool copyBetween(THDevice to, void *target, THDevice from, const void *source, int64_t bytes) {
  const char *action = "copy between devices";
  if (!checkNotCapturing(to, action) || !checkNotCapturing(from, action)) return false;
  connect(from, to);
  cudaStream_t sender = currentStream(from), receiver = currentStream(to);
  return check(order(from, sender, to, receiver), action) &&
         check(cudaMemcpyPeerAsync(target, ordinalOf(to), source, ordinalOf(from), bytes, sender),
               action) &&
         check(order(to, receiver, from, sender), action);
}

/* A copy that may be under way, and the page-locked storage that it keeps alive. */
struct Copy {
  THCEvent *done;
  THStorage *storage;
  Copy *next;
};

std::mutex lock;
Copy *copies;

bool holdUntilDone(THDevice device, THStorage *storage) {
  THCEvent *done = THC_newEvent(device, false);
  Copy *copy = done && THC_recordEvent(done) ? new (std::nothrow) Copy{done, storage} : nullptr;
  if (!copy) {
    THC_freeEvent(done);
    return wait(device) && !TH_failed();
  }
  TH_retainStorage(storage);
  std::lock_guard<std::mutex> guard(lock);
  copy->next = copies;
  copies = copy;
  return true;
}

bool canCopyAsync(THScope *s, const THTensor *x, const THTensor *source) {
  const THTensor *host = x->device == TH_CPU ? x : source;
  return (x->device == TH_CPU) != (source->device == TH_CPU) && host->storage &&
         THC_isPinned(host->storage) && x->dtype == source->dtype && TH_count(x) > 0 &&
         TH_count(x) == TH_count(source) && TH_isContiguous(x) && TH_isContiguous(source) &&
         !TH_isTracked(s, x) && !TH_isTracked(s, source);
}

} // namespace

void *allocate(THDevice device, int64_t bytes) {
  void *block = nullptr;
  if (!activate(device == TH_PINNED ? latestDevice() : device)) return nullptr;
  cudaError_t status = device == TH_PINNED ? cudaHostAlloc(&block, bytes, cudaHostAllocPortable)
                                           : cudaMalloc(&block, bytes);
  if (status != cudaErrorMemoryAllocation)
    return check(status, "allocate memory") ? block : nullptr;
  cudaGetLastError(); /* the allocator tries again, and then words the error */
  return nullptr;
}

/* Finalisers come here, so it raises no error. */
void release(THDevice device, void *block, int64_t) {
  if (releaseLater(device, block)) return;
  cudaSetDevice(ordinalOf(device == TH_PINNED ? latestDevice() : device));
  begin(Activity::WAITING, device);
  if ((device == TH_PINNED ? cudaFreeHost(block) : cudaFree(block)) != cudaSuccess)
    cudaGetLastError();
  end(Activity::WAITING, device);
}

int64_t room(THDevice device) {
  size_t available = 0, total;
  if (cudaSetDevice(ordinalOf(device)) || cudaMemGetInfo(&available, &total)) cudaGetLastError();
  return (int64_t)available;
}

/* CUDA has read pageable memory by the time that it returns, but not page-locked memory. */
void transfer(void *target, const void *source, int64_t bytes) {
  THDevice to = locate(target), from = locate(source);
  if (to < 0 || from < 0) return;
  if (isHost(to)) {
    if (queueCopy(from, target, source, bytes, cudaMemcpyDeviceToHost)) wait(from);
  } else if (isHost(from)) {
    if (queueCopy(to, target, source, bytes, cudaMemcpyHostToDevice) && from == TH_PINNED) wait(to);
  } else if (to == from) {
    queueCopy(to, target, source, bytes, cudaMemcpyDeviceToDevice);
  } else {
    copyBetween(to, target, from, source, bytes);
  }
}

void retireCopies() {
  std::lock_guard<std::mutex> guard(lock);
  for (Copy **link = &copies; *link;) {
    Copy *copy = *link;
    if (!THC_eventDone(copy->done)) {
      link = &copy->next;
      continue;
    }
    *link = copy->next;
    THC_freeEvent(copy->done);
    TH_releaseStorage(copy->storage);
    delete copy;
  }
}

} // namespace thc

using namespace thc;

bool THC_memoryUsage(THDevice device, int64_t *freeBytes, int64_t *totalBytes) {
  size_t available, total;
  if (!activate(device) || !check(cudaMemGetInfo(&available, &total), "measure its memory"))
    return false;
  *freeBytes = (int64_t)available;
  *totalBytes = (int64_t)total;
  return true;
}

bool THC_emptyCache(THDevice device) {
  if (!checkDevice(device)) return false;
  TH_emptyCacheOf(device);
  return true;
}

THStorage *THC_newPinnedStorage(THDtype dtype, int64_t size) {
  THStorage *storage = checkDevice(THC_device()) ? TH_newStorage(dtype, TH_CPU, 0) : nullptr;
  if (!storage) return nullptr;
  retireCopies();
  storage->pageLocked = true;
  if (TH_resizeStorage(storage, size)) return storage;
  TH_releaseStorage(storage);
  return nullptr;
}

bool THC_isPinned(const THStorage *storage) {
  while (storage->parent) storage = storage->parent;
  return storage->pageLocked;
}

bool THC_copyAsync(THScope *s, THTensor *x, THTensor *source) {
  if (TH_failed()) return false;
  if (!canCopyAsync(s, x, source)) return TH_copy(s, x, source);
  if (!TH_readable(source) || !TH_writable(s, x)) return false;
  retireCopies();
  bool upload = source->device == TH_CPU;
  const THTensor *host = upload ? source : x, *remote = upload ? x : source;
  TH_noteUse(remote->storage);
  return queueCopy(remote->device, TH_bytes(x), TH_bytes(source),
                   TH_count(x) * TH_dtypeSize(x->dtype),
                   upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost) &&
         holdUntilDone(remote->device, host->storage);
}
