/* Captures, as CUDA graphs. Work is recorded on streams of the capture's own, since the default
 * one cannot record, and replayed on the caller's. */
#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "libraries/libraries.h"
#include "runtime/runtime.h"

namespace {

struct Workspace {
  THStorage *storage;
  bool aside, busy;

  ~Workspace() { TH_releaseStorage(storage); }
};

/* The workspaces of the captures that one family has made from one stream. Each lasts for as long
 * as a capture that uses it. */
using Pool = std::vector<std::weak_ptr<Workspace>>;

/* A block that is to go back to the driver. */
struct Dropped {
  THDevice device;
  void *block;
  Dropped *next;
};

} // namespace

struct THCapture {
  THDevice device;
  int stream;        /* the caller's while it recorded */
  uint64_t replayed; /* the set of those that have replayed it */
  cudaStream_t lanes[2];
  bool aside; /* whether it is recording in the second */
  std::vector<cudaEvent_t>
      marks; /* of all that came before each stretch, in the lane of the last */
  cudaGraphExec_t graph;
  std::shared_ptr<Pool> pool;
  std::set<std::shared_ptr<Workspace>> workspaces; /* those that it uses */
  THStorage *generator; /* where a replay leaves the generator's state, if anything is drawn */
  int64_t draws;
  std::vector<std::shared_ptr<void>> kept;

  cudaStream_t &lane() { return lanes[aside]; }
};

namespace thc {
namespace {

thread_local THCapture *open;
thread_local Dropped *dropped;

bool lacksMemory() {
  return TH_setError(TH_OUT_OF_MEMORY, "not enough memory for a capture"), false;
}

std::shared_ptr<Pool> poolOf(int64_t family, THDevice device) {
  static std::mutex lock;
  static auto &pools = *new std::map<std::tuple<int64_t, THDevice, int>, std::weak_ptr<Pool>>;
  if (family == 0) return std::make_shared<Pool>();
  std::lock_guard<std::mutex> guard(lock);
  for (auto at = pools.begin(); at != pools.end();)
    at = at->second.expired() ? pools.erase(at) : std::next(at);
  std::weak_ptr<Pool> &known = pools[{family, device, streamNumber(device)}];
  std::shared_ptr<Pool> pool = known.lock();
  if (!pool) known = pool = std::make_shared<Pool>();
  return pool;
}

/* The smallest that is free and large enough, or a new one. That has up to a quarter to spare, so
 * that sizes which keep growing do not each take their own. */
std::shared_ptr<Workspace> workspaceFor(THCapture *capture, int64_t bytes) {
  Pool &pool = *capture->pool;
  pool.erase(std::remove_if(pool.begin(), pool.end(), [](auto &w) { return w.expired(); }),
             pool.end());
  std::shared_ptr<Workspace> best;
  for (const auto &listed : pool) {
    auto w = listed.lock();
    if (w && w->aside == capture->aside && !w->busy && w->storage->size >= bytes &&
        (!best || w->storage->size < best->storage->size))
      best = w;
  }
  if (best) return best;
  int64_t unit = 1;
  while (unit <= bytes / 8) unit *= 2;
  best = std::make_shared<Workspace>();
  best->aside = capture->aside;
  best->storage = TH_newStorage(TH_BYTE, capture->device, TH_ceilDiv(bytes, unit) * unit);
  if (!best->storage) return nullptr;
  pool.push_back(best);
  return best;
}

bool makeStream(cudaStream_t &lane) {
  return check(cudaStreamCreateWithFlags(&lane, cudaStreamNonBlocking), "make a stream");
}

/* Notes how far the present lane has come. */
bool mark(THCapture *capture) try {
  cudaEvent_t &event = capture->marks.emplace_back();
  return check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event") &&
         check(cudaEventRecord(event, capture->lane()), "record an event");
} catch (const std::bad_alloc &) {
  return lacksMemory();
}

bool await(THCapture *capture, cudaEvent_t event) {
  return check(cudaStreamWaitEvent(capture->lane(), event, 0), "order a capture");
}

/* CUDA ends a capture only once the other stream has come back to the first. */
void joinLanes(THCapture *capture) {
  capture->aside = true;
  bool marked = capture->lane() && mark(capture);
  capture->aside = false;
  if (marked) await(capture, capture->marks.back());
}

} // namespace

THCapture *captureOn(THDevice device) { return open && open->device == device ? open : nullptr; }

bool checkNotCapturing(THDevice device, const char *action) {
  return !captureOn(device) || THC_fail("cannot %s while work is being captured", action);
}

/* With no memory to note it in, the block is lost. */
bool releaseLater(THDevice device, void *block) {
  if (!open) return false;
  if (auto *noted = new (std::nothrow) Dropped{device, block, dropped}) dropped = noted;
  return true;
}

void keepWith(THCapture *capture, std::shared_ptr<void> thing) {
  capture->kept.push_back(std::move(thing));
}

cudaStream_t streamOf(THCapture *capture) { return capture->lane(); }

Ticket drawTicket(THCapture *capture) {
  if (!capture->generator)
    capture->generator = TH_newStorage(TH_BYTE, capture->device, sizeof(THCGenerator));
  if (!capture->generator) return {};
  return {{0, capture->draws++}, (const THCGenerator *)capture->generator->data};
}

THStorage *takeWorkspace(THDevice device, int64_t bytes) try {
  THCapture *capture = captureOn(device);
  if (!capture) return TH_newStorage(TH_BYTE, device, bytes);
  std::shared_ptr<Workspace> workspace = workspaceFor(capture, bytes);
  if (!workspace) return nullptr;
  capture->workspaces.insert(workspace);
  workspace->busy = true;
  return workspace->storage;
} catch (const std::bad_alloc &) {
  return lacksMemory(), nullptr;
}

void giveBack(THStorage *workspace) {
  THCapture *capture = captureOn(workspace->device);
  if (!capture) return TH_releaseStorage(workspace);
  for (const auto &w : capture->workspaces)
    if (w->storage == workspace) w->busy = false;
}

/* What kernels make on first use is made here, as CUDA would refuse it later. The relaxed mode lets
 * any thread allocate. */
bool beginCapture(THDevice device, int64_t family) try {
  if (open) return THC_fail("work is being captured already");
  if (TH_failed() || !activate(device) || !faultOf(device) || !prepareCublas(device) ||
      !prepareCudnn(device))
    return false;
  std::shared_ptr<Pool> pool = poolOf(family, device);
  auto *capture = new THCapture{device, streamNumber(device)};
  capture->pool = std::move(pool);
  begin(Activity::CAPTURING, device);
  if (makeStream(capture->lane()) &&
      check(cudaStreamBeginCapture(capture->lane(), cudaStreamCaptureModeRelaxed),
            "begin a capture"))
    return open = capture, true;
  end(Activity::CAPTURING, device);
  freeCapture(capture);
  return false;
} catch (const std::bad_alloc &) {
  return lacksMemory();
}

/* A stream joins a capture by waiting for one of its events. */
bool takeLane(bool aside, int after) {
  if (TH_failed() || !activate(open->device) || !mark(open)) return false;
  open->aside = aside;
  if (!open->lane() && !(makeStream(open->lane()) && await(open, open->marks[0]))) return false;
  return after < 0 || await(open, open->marks[after + 1]);
}

THCapture *endCapture(THDevice device) {
  THCapture *capture = captureOn(device);
  if (!capture) return TH_setError(TH_INVALID, "no work is being captured"), nullptr;
  open = nullptr;
  activate(device);
  joinLanes(capture);
  cudaGraph_t graph = nullptr;
  cudaError_t status = cudaStreamEndCapture(capture->lane(), &graph);
  for (cudaEvent_t event : std::exchange(capture->marks, {}))
    if (event) cudaEventDestroy(event);
  end(Activity::CAPTURING, device);
  if (check(status, "end a capture") && !TH_failed())
    check(cudaGraphInstantiateWithFlags(&capture->graph, graph, 0), "prepare a capture");
  if (graph) cudaGraphDestroy(graph);
  while (Dropped *d = dropped) {
    dropped = d->next;
    release(d->device, d->block, 0);
    delete d;
  }
  if (!TH_failed()) return capture;
  freeCapture(capture);
  return nullptr;
}

bool replay(THCapture *capture) {
  THDevice device = capture->device;
  if (TH_failed() || !activate(device) || !checkNotCapturing(device, "replay")) return false;
  cudaStream_t stream = currentStream(device);
  capture->replayed |= UINT64_C(1) << streamNumber(device);
  if (capture->generator) {
    THCGenerator state = advanceGenerator(device, capture->draws);
    if (!check(cudaMemcpyAsync(capture->generator->data, &state, sizeof state,
                               cudaMemcpyHostToDevice, stream),
               "copy memory"))
      return false;
  }
  return check(cudaGraphLaunch(capture->graph, stream), "replay a capture") &&
         (!THC_switch(THC_BLOCKING) || wait(device));
}

/* The allocator takes all that the capture touches to be in use on the stream that recorded it.
 * CUDA itself keeps a graph until its launches are done. */
void freeCapture(THCapture *capture) {
  if (!capture) return;
  follow(capture->device, capture->stream, capture->replayed);
  if (capture->graph) cudaGraphExecDestroy(capture->graph);
  for (cudaStream_t lane : capture->lanes)
    if (lane) cudaStreamDestroy(lane);
  TH_releaseStorage(capture->generator);
  delete capture;
}

} // namespace thc
