/* Memory, streams, events, several devices and captures. */
#include <atomic>
#include <chrono>
#include <thread>

#include "harness.h"

namespace {

THTensor *full(THScope *s, double value, THDevice device = GPU) {
  return TH_full(s, TH_FLOAT, device, TH_SHAPE(1000), value);
}

bool holds(THScope *s, THTensor *x, double value) {
  return valuesOf(s, x) == std::vector<double>(TH_count(x), value);
}

THTensor *pinned(THScope *s, double value) {
  THStorage *storage = THC_newPinnedStorage(TH_FLOAT, 1000);
  THTensor *x = TH_empty(s, TH_FLOAT, TH_CPU, TH_SHAPE(0));
  expect(storage && TH_setStorage(s, x, storage, 0, TH_SHAPE(1000), nullptr) &&
         TH_fill(s, x, value));
  TH_releaseStorage(storage);
  return x;
}

THMemoryStats statsOf(THDevice device) {
  THMemoryStats stats;
  TH_memoryStats(device, &stats);
  return stats;
}

void needCache() {
  if (TH_backendOf(GPU)->uncached) skip("the cache is off");
}

const THConvolution WHOLE = {{1, 1}, {0, 0}, {1, 1}, 1};

struct Stream {
  THCStream *stream = THC_newStream(GPU, true);
  ~Stream() { THC_freeStream(stream); }
  operator THCStream *() const { return stream; }
};

} // namespace

CASE("memory: running out is an error with the amounts, and the program goes on") {
  THTensor *x = full(s, 2);
  TH_empty(s, TH_BYTE, GPU, TH_SHAPE(INT64_C(1) << 42));
  bool isMemory = TH_status() == TH_OUT_OF_MEMORY;
  expectError("not enough memory on device 1 for 4398046511104 bytes (");
  EXPECT(isMemory && holds(s, TH_mul(s, x, x), 4));
}

CASE("memory: freed blocks are reused, until the cache is emptied") {
  needCache();
  TH_clear(full(s, 1));
  int64_t requests = statsOf(GPU).systemRequests;
  TH_clear(full(s, 1));
  EXPECT(statsOf(GPU).systemRequests == requests && statsOf(GPU).cachedBytes > 0);
  EXPECT(THC_emptyCache(GPU) && statsOf(GPU).cachedBytes == 0);
}

CASE("memory: small blocks are cut from one segment, aligned") {
  needCache();
  int64_t requests = statsOf(GPU).systemRequests;
  for (int64_t bytes = 1; bytes < 5000; bytes += 97)
    EXPECT((uintptr_t)TH_data(TH_empty(s, TH_BYTE, GPU, TH_SHAPE(bytes))) % 256 == 0);
  EXPECT(statsOf(GPU).systemRequests <= requests + 1);
}

CASE("memory: a new thread locks pages on a device that is in use") {
  if (THC_deviceCount() < 2) skip("there is only one device");
  THTensor *x = full(s, 0, 2);
  EXPECT(THC_copyAsync(s, x, pinned(s, 1)));
  int64_t before = emulatedCounts().contexts[0];
  std::thread([] { TH_releaseStorage(THC_newPinnedStorage(TH_BYTE, 300 << 20)); }).join();
  EXPECT(emulatedCounts().contexts[0] == before && holds(s, x, 1));
}

CASE("memory: a storage keeps its elements as it grows") {
  THTensor *x = full(s, 3);
  TH_storageSet(x->storage, 999, 4);
  EXPECT(TH_resizeStorage(x->storage, 1 << 20));
  EXPECT(TH_storageGet(x->storage, 0) == 3 && TH_storageGet(x->storage, 999) == 4);
}

CASE("memory: page-locked storages, and copies that wait or do not") {
  THTensor *x = full(s, 0), *host = pinned(s, 1);
  EXPECT(TH_copy(s, x, host) && TH_fill(s, host, 2) && holds(s, x, 1));
  EXPECT(THC_copyAsync(s, x, host));
  TH_clear(host); /* its block must not serve the next one yet */
  host = pinned(s, 3);
  EXPECT(holds(s, x, 2));
  EXPECT(THC_copyAsync(s, host, TH_mulScalar(s, x, 5)) && THC_synchronize(GPU) &&
         holds(s, host, 10));
  EXPECT(TH_resizeStorage(host->storage, 1 << 19) && THC_isPinned(host->storage) &&
         holds(s, host, 10));
  EXPECT(THC_copyAsync(s, x, TH_cast(s, full(s, 7, TH_CPU), TH_DOUBLE)) && holds(s, x, 7));
}

CASE("memory: an asynchronous copy does not wait") {
  THTensor *x = full(s, 0), *host = pinned(s, 1);
  int64_t waits = emulatedCounts().waits;
  EXPECT(THC_copyAsync(s, x, host) && THC_copyAsync(s, host, x) && emulatedCounts().waits == waits);
}

CASE("streams: a block is not reused while another stream still reads it") {
  Stream side;
  THTensor *x = full(s, 1);
  EXPECT(THC_streamWait(GPU, side, GPU, nullptr) && THC_setStream(GPU, side));
  THTensor *y = TH_addScalar(s, x, 1);
  THC_setStream(GPU, nullptr);
  TH_clear(x);
  EXPECT(holds(s, full(s, 50), 50));
  EXPECT(THC_synchronizeStream(GPU, side) && holds(s, y, 2));
}

CASE("streams: a block is not handed to another stream while its own still reads it") {
  Stream side;
  THTensor *x = full(s, 1), *y = TH_addScalar(s, x, 1);
  TH_clear(x);
  EXPECT(THC_setStream(GPU, side) && THC_stream(GPU) == side && holds(s, full(s, 50), 50));
  EXPECT(THC_setStream(GPU, nullptr) && holds(s, y, 2));
}

CASE("streams: a convolution on one does not share its workspace with another") {
  Stream side;
  THTensor *x = TH_full(s, TH_HALF, GPU, TH_SHAPE(2, 2, 2, 2), 1), *y = TH_addScalar(s, x, 1);
  EXPECT(THC_streamWait(GPU, side, GPU, nullptr) && THC_setStream(GPU, side));
  THTensor *first = TH_convolution(s, x, x, nullptr, &WHOLE);
  THC_setStream(GPU, nullptr);
  TH_clear(x);
  EXPECT(holds(s, TH_convolution(s, y, y, nullptr, &WHOLE), 32));
  EXPECT(THC_synchronizeStream(GPU, side) && holds(s, first, 8));
}

CASE("streams: events order and time work") {
  Stream side;
  THCEvent *start = THC_newEvent(GPU, true), *end = THC_newEvent(GPU, true);
  THC_elapsed(start, end);
  expectError("has not been recorded");
  EXPECT(THC_setStream(GPU, side) && THC_recordEvent(start));
  THTensor *x = full(s, 6);
  EXPECT(THC_recordEvent(end) && THC_setStream(GPU, nullptr) && THC_waitForEvent(GPU, end));
  EXPECT(holds(s, TH_neg(s, x), -6) && THC_eventDone(end) && THC_elapsed(start, end) >= 0);
  THC_freeEvent(start);
  THC_freeEvent(end);
}

CASE("streams: there may be any number, and threads have their own") {
  std::vector<Stream> streams(100);
  std::vector<std::thread> threads;
  double sums[4] = {};
  for (int i = 0; i < 4; i++)
    threads.emplace_back([&, i] {
      THScope *own = TH_newScope();
      THC_setStream(GPU, streams[33 * i]);
      THTensor *x = TH_full(own, TH_FLOAT, GPU, TH_SHAPE(8, 8), i);
      sums[i] = TH_item(TH_sum(own, TH_mm(own, x, x), TH_ALL_DIMS));
      TH_freeScope(own);
    });
  for (std::thread &thread : threads) thread.join();
  expectClose({0, 512, 2048, 4608}, {sums, sums + 4}, 0);
  EXPECT(!THC_stream(GPU));
}

CASE("devices: one that does not exist is an error") {
  THCProperties properties;
  EXPECT(THC_properties(GPU, &properties) && properties.warpSize == 32 && properties.name[0]);
  for (THDevice device : {0, THC_deviceCount() + 1, 1000}) {
    THC_setDevice(device);
    expectError("there is no CUDA device " + std::to_string(device));
  }
}

CASE("devices: each runs its own tensors, and copies keep their order") {
  if (THC_deviceCount() < 2) skip("there is only one device");
  THTensor *x = TH_addScalar(s, full(s, 1), 1), *y = TH_toDevice(s, x, 2);
  EXPECT(TH_fill(s, x, 9) && holds(s, TH_mulScalar(s, y, 2), 4));
  y = TH_reshape(s, y, TH_SHAPE(10, 100));
  EXPECT(holds(s, TH_toDevice(s, TH_mm(s, y, TH_transpose(s, y, 0, 1)), 1), 400));
  TH_add(s, x, full(s, 1, 2));
  expectError("device 2");
  THC_setStream(2, Stream());
  expectError("the stream belongs to device 1, not 2");
}

CASE("capture: a replay repeats the work on new values, with new random numbers") {
  const THBackend *backend = TH_backendOf(GPU);
  THConvolution how = {{1, 1}, {1, 1}, {1, 1}, 1};
  THTensor *x = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(2, 3, 8, 8), 1);
  THTensor *weight = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(4, 3, 3, 3), 0.5);
  auto work = [&] {
    THTensor *y = TH_reshape(s, TH_convolution(s, x, weight, nullptr, &how), TH_SHAPE(16, 32));
    y = TH_keyedDropout(s, TH_keyedDropout(s, y, 0.5), 0.25);
    return TH_mm(s, TH_transpose(s, y, 0, 1), TH_narrow(s, y, 1, 0, 3));
  };
  work();
  EXPECT(backend->beginCapture(GPU, 0));
  THTensor *result = work();
  THCapture *capture = backend->endCapture(GPU);
  EXPECT(capture && THC_emptyCache(GPU) && THC_manualSeed(GPU, 3));
  std::vector<std::vector<double>> replayed;
  for (double value : {2, 2, 3}) {
    EXPECT(TH_fill(s, x, value) && backend->replay(capture));
    replayed.push_back(valuesOf(s, result));
  }
  backend->freeCapture(capture);
  EXPECT(replayed[0] != replayed[1] && THC_manualSeed(GPU, 3));
  for (int i = 0; i < 3; i++) {
    TH_fill(s, x, i < 2 ? 2 : 3);
    expectClose(valuesOf(s, work()), replayed[i], 1e-5);
  }
}

/* The sums of a narrow scatter are widened. They are large, so as to share no segment. */
CASE("capture: widened work has workspace that outlasts the cache") {
  const THBackend *backend = TH_backendOf(GPU);
  for (THDtype dtype : NARROW) {
    THTensor *x = TH_full(s, dtype, GPU, TH_SHAPE(150000, 2), 1);
    THTensor *index = TH_full(s, TH_LONG, GPU, TH_SHAPE(2, 2), 1);
    EXPECT(backend->beginCapture(GPU, 0));
    THTensor *added = TH_scatter(s, x, 0, index, TH_narrow(s, x, 0, 0, 2), true);
    THCapture *capture = backend->endCapture(GPU);
    EXPECT(capture && THC_emptyCache(GPU) && TH_fill(s, x, 2) && backend->replay(capture));
    EXPECT(holds(s, TH_select(s, added, 0, 0), 6));
    backend->freeCapture(capture);
  }
}

CASE("capture: waiting for the device, or freeing memory, leaves it whole") {
  const THBackend *backend = TH_backendOf(GPU);
  THTensor *x = full(s, 1);
  for (auto action : {THC_synchronize, THC_emptyCache}) {
    TH_clear(TH_empty(s, TH_BYTE, GPU, TH_SHAPE(300 << 20)));
    EXPECT(backend->beginCapture(GPU, 0) && TH_fill(s, x, 2));
    std::atomic<bool> begun = false, done = false;
    std::thread other([&] { begun = true, done = action(GPU); });
    while (!begun) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(20)); /* time for it to do harm */
    TH_clear(TH_empty(s, TH_BYTE, GPU, TH_SHAPE(400 << 20)));
    THC_emptyCache(GPU);
    THCapture *capture = backend->endCapture(GPU);
    other.join();
    EXPECT(done && capture && backend->replay(capture) && holds(s, x, 2));
    backend->freeCapture(capture);
  }
}

CASE("capture: work that needs the host is refused, and nothing has run") {
  const THBackend *backend = TH_backendOf(GPU);
  THTensor *x = full(s, 1);
  EXPECT(backend->beginCapture(GPU, 0) && TH_fill(s, x, 2));
  TH_item(TH_select(s, x, 0, 0));
  bool refused = !backend->endCapture(GPU);
  expectError("cannot copy to or from the host while work is being captured");
  EXPECT(refused && holds(s, x, 1));
}
