/* Streams, events and graphs. Work stays in its queue until something needs it done, so a missing
 * wait shows as a wrong result. That is one order of the many that a GPU may take. */
#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "emulation.h"

using Work = std::function<void()>;

/* The numbers of some nodes. */
using Nodes = std::vector<size_t>;

struct CUgraph_st {
  struct Node {
    Work work;
    Nodes after;
    bool isForked; /* whether it came from another stream than the first */
  };
  std::vector<Node> nodes;
  std::vector<CUstream_st *> streams; /* while it is captured; the first began that */
  bool spoilt;                        /* whether the capture has been invalidated */

  /* Marks the nodes that those follow, and themselves. It calls visit(node) for each in an order
   * that is allowed, and in which what was named last is put off for as long as it can be. */
  template <typename Visit>
  void reach(Nodes wanted, std::vector<bool> &reached, Visit visit) const {
    while (!wanted.empty()) {
      size_t n = wanted.back();
      auto &after = nodes[n].after;
      auto first = std::find_if(after.begin(), after.end(), [&](size_t i) { return !reached[i]; });
      if (first != after.end()) {
        wanted.push_back(*first);
        continue;
      }
      if (!reached[n]) reached[n] = true, visit(nodes[n]);
      wanted.pop_back();
    }
  }
};

struct CUgraphExec_st {
  std::shared_ptr<const CUgraph_st> graph;
  int launches;
};

struct CUstream_st {
  int device;
  bool blocking;
  std::deque<Work> queue;
  uint64_t queued, done;
  CUgraph_st *capture;
  Nodes last; /* which its next node follows */
};

namespace emulation {
namespace {

/* A point in a stream. */
struct Mark {
  CUstream_st *stream;
  uint64_t position;
};

using Clock = std::chrono::steady_clock;

} // namespace
} // namespace emulation

struct CUevent_st {
  int device;
  bool timing, polled;
  emulation::Mark mark;
  std::shared_ptr<emulation::Clock::time_point> time;
  CUgraph_st *capture; /* in which it was last recorded */
  Nodes last;
};

namespace emulation {
namespace {

/* As on a GPU, the host gets only so far ahead. */
constexpr size_t MOST_QUEUED = 1024;

/* Marks outlive streams, so a stream is never freed. The first of a device is its default. */
std::vector<CUstream_st *> &streamsOf(int device) {
  static auto *all = new std::vector<CUstream_st *>[MOST_DEVICES];
  if (all[device].empty()) all[device].push_back(new CUstream_st{device, true});
  return all[device];
}

CUstream_st *resolve(cudaStream_t stream) {
  return stream ? stream : streamsOf(currentDevice())[0];
}

Mark endOf(CUstream_st *stream) { return {stream, stream->queued}; }

bool isReached(Mark mark) { return !mark.stream || mark.stream->done >= mark.position; }

void reach(Mark mark) {
  if (isReached(mark)) return;
  Access access(mark.stream->device);
  while (!isReached(mark)) {
    mark.stream->queue.front()();
    mark.stream->queue.pop_front();
    mark.stream->done++;
  }
}

void push(CUstream_st *stream, Work work) {
  stream->queue.push_back(std::move(work));
  stream->queued++;
}

/* The default stream and the blocking ones take turns. */
void enqueue(CUstream_st *stream, Work work) {
  auto &all = streamsOf(stream->device);
  for (CUstream_st *other : all)
    if (other != stream && other->blocking && stream->blocking && !isReached(endOf(other)) &&
        (other == all[0] || stream == all[0]))
      push(stream, [mark = endOf(other)] { reach(mark); });
  push(stream, std::move(work));
  if (stream->queue.size() > MOST_QUEUED) reach(endOf(stream));
}

cudaError_t spoil(CUstream_st *stream) {
  stream->capture->spoilt = true;
  return refuse(cudaErrorStreamCaptureUnsupported);
}

} // namespace

bool isCapturing(cudaStream_t stream) { return stream && stream->capture; }

cudaError_t finish(int device) {
  EXCLUSIVELY;
  counts.waits++;
  cudaError_t error = cudaSuccess;
  for (CUstream_st *stream : streamsOf(device))
    if (stream->capture)
      error = spoil(stream);
    else
      reach(endOf(stream));
  return error;
}

cudaError_t submit(cudaStream_t given, Work work) {
  EXCLUSIVELY;
  CUstream_st *stream = resolve(given);
  if (stream->device != currentDevice()) return refuse(cudaErrorInvalidResourceHandle);
  if (stream->capture) {
    Nodes own = {stream->capture->nodes.size()};
    stream->capture->nodes.push_back(
        {std::move(work), std::exchange(stream->last, own), stream != stream->capture->streams[0]});
  } else {
    counts.launches++;
    enqueue(stream, std::move(work));
  }
  return cudaSuccess;
}

} // namespace emulation

using namespace emulation;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  EXCLUSIVELY;
  *stream = new CUstream_st{currentDevice(), !(flags & cudaStreamNonBlocking)};
  streamsOf(currentDevice()).push_back(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return stream ? cudaSuccess : refuse(cudaErrorInvalidResourceHandle);
}

cudaError_t cudaStreamSynchronize(cudaStream_t given) {
  EXCLUSIVELY;
  CUstream_st *stream = resolve(given);
  if (stream->capture) return spoil(stream);
  counts.waits++;
  if (!given) enqueue(stream, [] {});
  reach(endOf(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t given) {
  EXCLUSIVELY;
  CUstream_st *stream = resolve(given);
  if (stream->capture) return spoil(stream);
  return isReached(endOf(stream)) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaDeviceSynchronize() { return finish(currentDevice()); }

/* ---- Events ---- */

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  *event = new CUevent_st{currentDevice(), !(flags & cudaEventDisableTiming)};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  openContext();
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t given) {
  EXCLUSIVELY;
  CUstream_st *stream = resolve(given);
  if (stream->device != event->device) return refuse(cudaErrorInvalidResourceHandle);
  event->capture = stream->capture, event->last = stream->last;
  if (stream->capture) return cudaSuccess;
  event->time = std::make_shared<Clock::time_point>();
  enqueue(stream, [time = event->time] { *time = Clock::now(); });
  event->mark = endOf(stream);
  event->polled = false;
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t given, cudaEvent_t event, unsigned) {
  EXCLUSIVELY;
  CUstream_st *stream = resolve(given);
  if (stream->capture && stream->capture != event->capture) return spoil(stream);
  if (event->capture) {
    if (!std::exchange(stream->capture, event->capture)) event->capture->streams.push_back(stream);
    stream->last.insert(stream->last.end(), event->last.begin(), event->last.end());
    return cudaSuccess;
  }
  enqueue(stream, [mark = event->mark] { reach(mark); });
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  EXCLUSIVELY;
  if (event->capture) return refuse(cudaErrorCapturedEvent);
  counts.waits++;
  reach(event->mark);
  return cudaSuccess;
}

/* Time passes for a caller that keeps asking. */
cudaError_t cudaEventQuery(cudaEvent_t event) {
  EXCLUSIVELY;
  openContext();
  if (event->capture) return refuse(cudaErrorCapturedEvent);
  if (event->polled) reach(event->mark);
  event->polled = true;
  return isReached(event->mark) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  EXCLUSIVELY;
  if (!start->timing || !end->timing || !start->time || !end->time)
    return refuse(cudaErrorInvalidResourceHandle);
  if (!isReached(start->mark) || !isReached(end->mark)) return cudaErrorNotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return cudaSuccess;
}

/* ---- Graphs ---- */

static int capturesToFail;

void THC_failCaptures(int count) { capturesToFail = count; }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  EXCLUSIVELY;
  if (!stream || mode != cudaStreamCaptureModeRelaxed)
    return refuse(cudaErrorStreamCaptureUnsupported);
  if (stream->capture) return refuse(cudaErrorIllegalState);
  stream->capture = new CUgraph_st{{}, {stream}, capturesToFail > 0 && capturesToFail--};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  EXCLUSIVELY;
  if (!isCapturing(stream)) return refuse(cudaErrorIllegalState);
  CUgraph_st *made = stream->capture;
  if (made->streams[0] != stream) return refuse(cudaErrorStreamCaptureUnmatched);
  made->nodes.push_back({[] {}, stream->last});
  std::vector<bool> joined(made->nodes.size());
  made->reach({joined.size() - 1}, joined, [](auto &) {});
  cudaError_t error = made->spoilt ? cudaErrorStreamCaptureInvalidated
                      : std::count(joined.begin(), joined.end(), false)
                          ? cudaErrorStreamCaptureUnjoined
                          : cudaSuccess;
  for (CUstream_st *member : made->streams) member->capture = nullptr, member->last.clear();
  if (error) delete made;
  *graph = error ? nullptr : made;
  return error ? refuse(error) : cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph,
                                          unsigned long long) {
  *ready = new CUgraphExec_st{std::make_shared<CUgraph_st>(*graph)};
  return cudaSuccess;
}

/* In turns, what other streams recorded runs as late and as early as it may. */
cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  return submit(stream, [graph = ready->graph, early = ready->launches++ % 2 != 0] {
    Nodes wanted = {graph->nodes.size() - 1};
    for (size_t n = wanted[0]; early && n-- > 0;)
      if (graph->nodes[n].isForked) wanted.push_back(n);
    std::vector<bool> done(graph->nodes.size());
    graph->reach(wanted, done, [](auto &node) { node.work(); });
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
  delete ready;
  return cudaSuccess;
}
