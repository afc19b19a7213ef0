/* Convolution and its adjoints: putting the tensors as cuDNN wants them, and choosing an algorithm.
 */
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <utility>

#include "kernels/kernels.h"
#include "libraries/libraries.h"

/* cuDNN counts elements in 32 bits. The emulation lowers this, to reach the splitting of a batch.
 */
#ifndef THC_MOST_CONVOLVED
#define THC_MOST_CONVOLVED INT32_MAX
#endif

namespace thc {
namespace {

/* The most workspace that an algorithm is given first, unless THC_CUDNN_FASTEST is on. */
constexpr int64_t MODEST_WORKSPACE = 1 << 30;

/* ---- Choosing ---- */

using Key = std::array<int64_t, 32>;

/* A program whose sizes keep changing would otherwise grow the cache without end. */
constexpr size_t MOST_CHOICES = 1 << 14;

std::mutex lock;
auto &choices = *new std::map<Key, Algorithms>; /* outlives threads that run on at exit */

Key keyOf(const Convolution &c, bool timed) {
  const THTensor &x = c.tensors[c.X], &weight = c.tensors[c.WEIGHT];
  Key key = {x.device, x.dtype,        x.dim,
             c.pass,   c.channelsLast, c.tf32,
             timed,    c.how.groups,   THC_switch(THC_CUDNN_FASTEST)};
  int64_t *next = &key[9];
  for (const int64_t *sizes : {x.size, weight.size}) next = std::copy_n(sizes, x.dim, next);
  for (const int64_t *values : {c.how.stride, c.how.padding, c.how.dilation})
    next = std::copy_n(values, x.dim - 2, next);
  return key;
}

bool recall(const Key &key, Algorithms *algorithms) {
  std::lock_guard<std::mutex> guard(lock);
  auto found = choices.find(key);
  if (found != choices.end()) *algorithms = found->second;
  return found != choices.end();
}

void remember(const Key &key, const Algorithms &algorithms) {
  std::lock_guard<std::mutex> guard(lock);
  if (choices.size() == MOST_CHOICES) choices.clear();
  try {
    choices[key] = algorithms;
  } catch (const std::bad_alloc &) { /* it will be chosen again */
  }
}

bool isGreedy(const Algorithm &algorithm) {
  return algorithm.workspace > MODEST_WORKSPACE && !THC_switch(THC_CUDNN_FASTEST);
}

/* Returns false, with no error, if the algorithm turns the call down or has no room. */
bool attempt(const Convolution &c, const Algorithm &algorithm, bool add) {
  Work work(c.tensors[c.X].device);
  void *workspace = work.array<char>(algorithm.workspace);
  if (TH_status() != TH_OUT_OF_MEMORY) return tryConvolution(work, c, algorithm, workspace, add);
  TH_takeError();
  return false;
}

/* The seconds that a run takes, after one that loads its code. */
double timeOf(const Convolution &c, const Algorithm &algorithm, THCEvent *start, THCEvent *end) {
  bool ran = !TH_failed() && !isGreedy(algorithm) && attempt(c, algorithm, false) &&
             THC_recordEvent(start) && attempt(c, algorithm, false) && THC_recordEvent(end);
  return ran && !TH_failed() ? THC_elapsed(start, end) : INFINITY;
}

/* The trials write to workspace, since the result may hold a gradient to add to. */
void sortByTime(Convolution c, Algorithms *algorithms) {
  Work work(c.tensors[c.X].device);
  c.tensors[c.pass] = work.tensorLike(c.tensors[c.pass]);
  THCEvent *start = THC_newEvent(work.device, true), *end = THC_newEvent(work.device, true);
  Algorithm *list = algorithms->list;
  double seconds[sizeof algorithms->list / sizeof *list];
  for (int i = 0; i < algorithms->count; i++) {
    seconds[i] = timeOf(c, list[i], start, end);
    for (int at = i; at > 0 && seconds[at] < seconds[at - 1]; at--) {
      std::swap(seconds[at], seconds[at - 1]);
      std::swap(list[at], list[at - 1]);
    }
  }
  THC_freeEvent(start);
  THC_freeEvent(end);
}

/* Nothing can be timed during a capture, and a timed choice would differ from run to run. */
Algorithms choose(Work &work, const Convolution &c, Key *key) {
  bool timed = THC_switch(THC_CUDNN_BENCHMARK) && !THC_switch(THC_CUDNN_DETERMINISTIC);
  Algorithms algorithms;
  if (recall(*key = keyOf(c, timed), &algorithms)) return algorithms;
  timed = timed && !captureOn(work.device);
  algorithms = algorithmsFor(work, c);
  std::stable_partition(algorithms.list, algorithms.list + algorithms.count,
                        [](const Algorithm &a) { return !isGreedy(a); });
  if (timed) sortByTime(c, &algorithms);
  if (!TH_failed()) remember(*key = keyOf(c, timed), algorithms);
  return algorithms;
}

/* Returns false, with no error, if no algorithm takes the call. One that works after others have
 * not goes before them, as finding that memory is short means emptying the cache. */
bool run(Work &work, const Convolution &c, bool add) {
  if (TH_failed()) return true;
  Key key;
  Algorithms algorithms = choose(work, c, &key);
  Algorithm *list = algorithms.list, *firstTried = nullptr;
  int64_t least = INT64_MAX;
  for (Algorithm *a = list; a < list + algorithms.count && !TH_failed(); a++) {
    if (THC_switch(THC_CUDNN_DETERMINISTIC) && !a->deterministic) continue;
    if (attempt(c, *a, add)) {
      if (firstTried) std::rotate(firstTried, a, a + 1), remember(key, algorithms);
      return true;
    }
    if (!firstTried) firstTried = a;
    least = TH_min(least, a->workspace);
  }
  if (firstTried) work.array<char>(least); /* if memory was the cause, this says so */
  return TH_failed();
}

/* ---- Preparing ---- */

/* cuDNN has no convolution over one dimension, so that gets a second of size 1 before it. */
void widen(Convolution *c) {
  for (THTensor &x : c->tensors) {
    x.dim = 4;
    x.size[3] = x.size[2], x.stride[3] = x.stride[2];
    x.size[2] = 1;
  }
  THConvolution &how = c->how;
  how = {{1, how.stride[0]}, {0, how.padding[0]}, {1, how.dilation[0]}, how.groups};
}

/* Puts each tensor that is not as cuDNN wants it in workspace, and returns as `run` does. */
bool runPacked(Convolution c, bool add) {
  const THTensor result = c.tensors[c.pass];
  Work work(result.device);
  for (THTensor &x : c.tensors) {
    THTensor given = x, layout = (c.channelsLast ? channelsLastLayout : contiguousLayout)(x.shape);
    if (TH_sameLayout(&x, &layout) && isAligned(x)) continue;
    layout.dtype = x.dtype;
    x = work.tensorLike(layout);
    if (&x != &c.tensors[c.pass]) copy(&x, &given);
  }
  const THTensor &written = c.tensors[c.pass];
  bool direct = written.storage == result.storage;
  if (!run(work, c, add && direct)) return false;
  if (!direct) add ? applyTo(result, TH_ROW_add, &written) : copy(&result, &written);
  return true;
}

void runInEitherLayout(Convolution c, bool add) {
  if (runPacked(c, add) || (std::exchange(c.channelsLast, false) && runPacked(c, add))) return;
  TH_setError(TH_INVALID, "cuDNN has no %salgorithm that convolves %s with %s",
              THC_switch(THC_CUDNN_DETERMINISTIC) ? "deterministic " : "",
              TH_describe(&c.tensors[c.X]), TH_describe(&c.tensors[c.WEIGHT]));
}

bool convolve(Convolution::Pass pass, const THTensor *y, const THTensor *x, const THTensor *weight,
              const THConvolution *how, bool add) {
  Convolution c = {pass, {*y, *x, *weight}, *how};
  if (x->dim == 3) widen(&c);
  c.channelsLast = x->dtype == TH_FLOAT && (TH_isChannelsLast(x) || TH_isChannelsLast(y));
  c.tf32 = THC_switch(THC_TF32_CONVOLUTION);
  int64_t batch = x->size[0], sample = TH_max(TH_count(x), TH_count(y)) / batch;
  if (TH_max(sample, TH_count(weight)) > INT32_MAX)
    return THC_fail("cuDNN takes at most %d elements in a sample or in the weights", INT32_MAX);
  for (int64_t first = 0, most = TH_max(1, THC_MOST_CONVOLVED / sample); first < batch;
       first += most) {
    Convolution part = c;
    for (int i : {c.X, c.Y})
      part.tensors[i] = narrowed(c.tensors[i], 0, first, TH_min(most, batch - first));
    runInEitherLayout(part, add || (pass == c.WEIGHT && first > 0));
  }
  return Work(x->device).finish();
}

} // namespace

bool convolution(const THTensor *out, const THTensor *x, const THTensor *weight,
                 const THTensor *bias, const THConvolution *how) {
  if (!convolve(Convolution::Y, out, x, weight, how, false) || !bias) return !TH_failed();
  THTensor perPlane = *bias;
  for (; perPlane.dim < out->dim - 1; perPlane.dim++)
    perPlane.size[perPlane.dim] = perPlane.stride[perPlane.dim] = 1;
  applyTo(*out, TH_ROW_add, &perPlane);
  return !TH_failed();
}

bool convolutionInputGrad(const THTensor *gradX, const THTensor *gradOut, const THTensor *weight,
                          const THConvolution *how, bool add) {
  return convolve(Convolution::X, gradOut, gradX, weight, how, add);
}

bool convolutionWeightGrad(const THTensor *gradWeight, const THTensor *gradOut, const THTensor *x,
                           const THConvolution *how, bool add) {
  return convolve(Convolution::WEIGHT, gradOut, x, gradWeight, how, add);
}

} // namespace thc
