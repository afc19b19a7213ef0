/* Streams and events. A device has a fixed set of streams, which are made when first wanted and
 * never destroyed: the allocator knows them by number, and any thread may hold one. Once all of a
 * kind are taken they are shared, which can cost overlap but never order. */
#include <cmath>
#include <mutex>
#include <new>

#include "core/storage.h"
#include "runtime/runtime.h"

struct THCStream {
  cudaStream_t raw;
  THDevice device;
  int number, holders;
};

struct THCEvent {
  cudaEvent_t raw;
  THDevice device;
  bool timing, recorded;
};

namespace thc {
namespace {

std::mutex lock;

/* Number 0 is the default stream. The other even ones take turns with it, and the odd do not. */
THCStream streams[TH_MAX_DEVICES][TH_MAX_STREAMS];
thread_local uint8_t current[TH_MAX_DEVICES];

bool checkStream(THDevice device, const THCStream *stream) {
  return checkDevice(device) &&
         (!stream || stream->device == device ||
          THC_fail("the stream belongs to device %d, not %d", stream->device, device));
}

cudaStream_t rawOf(const THCStream *stream) { return stream ? stream->raw : nullptr; }

bool waitFor(THDevice device, cudaStream_t stream) {
  return activate(device) && checkNotCapturing(device, "wait for a stream") &&
         check(cudaStreamSynchronize(stream), "finish a stream's work") && checkFault(device);
}

} // namespace

int streamNumber(THDevice device) { return current[device]; }

cudaStream_t numberedStream(THDevice device, int number) { return streams[device][number].raw; }

cudaStream_t currentStream(THDevice device) {
  THCapture *capture = captureOn(device);
  return capture ? streamOf(capture) : numberedStream(device, current[device]);
}

bool wait(THDevice device) { return waitFor(device, currentStream(device)); }

bool checkAlive(THDevice device) {
  if (captureOn(device)) return true; /* its end will tell */
  cudaError_t status = cudaStreamQuery(currentStream(device));
  if (status != cudaErrorNotReady) return check(status, "go on");
  cudaGetLastError();
  return true;
}

/* An event may be destroyed while it is still being waited for. */
cudaError_t order(THDevice waiterDevice, cudaStream_t waiter, THDevice device,
                  cudaStream_t stream) {
  cudaEvent_t event;
  cudaError_t status = cudaSetDevice(ordinalOf(device));
  if (status == cudaSuccess) status = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  if (status != cudaSuccess) return status;
  status = cudaEventRecord(event, stream);
  if (status == cudaSuccess) status = cudaSetDevice(ordinalOf(waiterDevice));
  if (status == cudaSuccess) status = cudaStreamWaitEvent(waiter, event, 0);
  cudaEventDestroy(event);
  return status;
}

/* Finalisers come here, so it raises no error. */
void follow(THDevice device, int stream, uint64_t others) {
  for (int other = 0; other < TH_MAX_STREAMS; other++) {
    if (!(others >> other & 1) || other == stream) continue;
    cudaStream_t raw = numberedStream(device, other);
    if (order(device, numberedStream(device, stream), device, raw) == cudaSuccess) continue;
    cudaStreamSynchronize(raw);
    cudaGetLastError();
  }
}

} // namespace thc

using namespace thc;

THCStream *THC_newStream(THDevice device, bool nonBlocking) {
  if (!activate(device)) return nullptr;
  std::lock_guard<std::mutex> guard(lock);
  int best = nonBlocking ? 1 : 2;
  for (int n = best; n < TH_MAX_STREAMS; n += 2)
    if (streams[device][n].holders < streams[device][best].holders) best = n;
  THCStream *stream = &streams[device][best];
  if (!stream->raw) {
    cudaStream_t raw;
    unsigned flags = nonBlocking ? cudaStreamNonBlocking : cudaStreamDefault;
    if (!check(cudaStreamCreateWithFlags(&raw, flags), "make a stream")) return nullptr;
    *stream = {raw, device, best, 0};
  }
  stream->holders++;
  return stream;
}

void THC_freeStream(THCStream *stream) {
  std::lock_guard<std::mutex> guard(lock);
  if (stream) stream->holders--;
}

THCStream *THC_stream(THDevice device) {
  return checkDevice(device) && current[device] ? &streams[device][current[device]] : nullptr;
}

bool THC_setStream(THDevice device, THCStream *stream) {
  if (!checkStream(device, stream) || !checkNotCapturing(device, "change streams")) return false;
  current[device] = stream ? stream->number : 0;
  return true;
}

bool THC_synchronizeStream(THDevice device, THCStream *stream) {
  return checkStream(device, stream) && waitFor(device, rawOf(stream));
}

bool THC_streamWait(THDevice waiterDevice, THCStream *waiter, THDevice device, THCStream *stream) {
  return checkStream(waiterDevice, waiter) && checkStream(device, stream) &&
         check(order(waiterDevice, rawOf(waiter), device, rawOf(stream)), "order two streams");
}

void *THC_rawStream(THDevice device) { return activate(device) ? currentStream(device) : nullptr; }

void THC_recordUse(const THTensor *x) { TH_noteUse(x->storage); }

THCEvent *THC_newEvent(THDevice device, bool timing) {
  cudaEvent_t raw;
  unsigned flags = timing ? cudaEventDefault : cudaEventDisableTiming;
  if (!activate(device) || !check(cudaEventCreateWithFlags(&raw, flags), "make an event"))
    return nullptr;
  auto *event = new (std::nothrow) THCEvent{raw, device, timing, false};
  if (event) return event;
  cudaEventDestroy(raw);
  TH_setError(TH_OUT_OF_MEMORY, "not enough memory for an event");
  return nullptr;
}

void THC_freeEvent(THCEvent *event) {
  if (event) cudaSetDevice(ordinalOf(event->device)), cudaEventDestroy(event->raw);
  delete event;
}

bool THC_recordEvent(THCEvent *event) {
  if (!activate(event->device) || !checkNotCapturing(event->device, "record an event") ||
      !check(cudaEventRecord(event->raw, currentStream(event->device)), "record an event"))
    return false;
  event->recorded = true;
  return true;
}

bool THC_waitForEvent(THDevice device, THCEvent *event) {
  return activate(device) && checkNotCapturing(device, "wait for an event") &&
         check(cudaStreamWaitEvent(currentStream(device), event->raw, 0), "wait for an event");
}

bool THC_synchronizeEvent(THCEvent *event) {
  return activate(event->device) && check(cudaEventSynchronize(event->raw), "wait for an event") &&
         checkFault(event->device);
}

bool THC_eventDone(THCEvent *event) {
  if (!activate(event->device)) return false;
  cudaError_t status = cudaEventQuery(event->raw);
  if (status != cudaErrorNotReady) return check(status, "look at an event");
  cudaGetLastError();
  return false;
}

double THC_elapsed(THCEvent *start, THCEvent *end) {
  float milliseconds = 0;
  bool known =
      ((start->timing && end->timing) || THC_fail("the events were not made for timing")) &&
      ((start->recorded && end->recorded) || THC_fail("an event has not been recorded")) &&
      (start->device == end->device ||
       THC_fail("the events belong to devices %d and %d", start->device, end->device)) &&
      THC_synchronizeEvent(start) && THC_synchronizeEvent(end) &&
      check(cudaEventElapsedTime(&milliseconds, start->raw, end->raw), "time two events");
  return known ? milliseconds / 1e3 : NAN;
}
