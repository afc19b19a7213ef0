/* Convolution and its adjoints, as graphs for cuDNN on tensors that are laid out as it wants. */
#include <algorithm>
#include <cstdio>

#include "kernels/kernels.h"
#include "libraries/engines.h"
#include "libraries/libraries.h"

/* Most of cuDNN's engines count elements in 32 bits. The emulation lowers this, to reach the
 * splitting of a batch. */
#ifndef THC_MOST_CONVOLVED
#define THC_MOST_CONVOLVED INT32_MAX
#endif

namespace thc {
namespace {

/* The first three are in the order of Pass. The last two have no dimensions if they are absent. */
enum { Y, X, WEIGHT, RESIDUAL, BIAS, TENSORS };

bool mayUseTensorCores(THDtype dtype) {
  return TH_isNarrow(dtype) || (dtype == TH_FLOAT && THC_switch(THC_TF32_CONVOLUTION));
}

struct Convolution {
  Pass pass;
  THTensor tensors[TENSORS];
  THConvolution how;
  bool add, relu;

  bool has(int which) const { return tensors[which].dim > 0; }

  /* The result has the first slot. */
  int slotOf(int which) const { return which == (int)pass ? 0 : which == Y ? (int)pass : which; }

  /* This order is the one that cuDNN has compiled engines for. */
  void describe(Graph &graph) const {
    auto given = [&](int which) { return graph.tensor(slotOf(which), tensors[which]); };
    if (!has(BIAS)) return graph.convolve(pass, given(Y), given(X), given(WEIGHT), how, add);
    Graph::Value y = graph.temporary(CUDNN_DATA_FLOAT, tensors[Y]);
    graph.convolve(pass, y, given(X), given(WEIGHT), how, false);
    if (has(RESIDUAL)) y = graph.pointwise(CUDNN_POINTWISE_ADD, {y, given(RESIDUAL)});
    if (relu)
      graph.pointwise(given(Y), CUDNN_POINTWISE_RELU_FWD,
                      {graph.pointwise(CUDNN_POINTWISE_ADD, {y, given(BIAS)})});
    else
      graph.pointwise(given(Y), CUDNN_POINTWISE_ADD, {y, given(BIAS)});
  }

  bool tryRunning(Refusal *refusal) const {
    Job job = {{}, Job::TUNABLE, [this](Graph &graph) { describe(graph); }, "convolve"};
    for (int which = 0; which < TENSORS; which++)
      if (has(which)) job.tensors[slotOf(which)] = &tensors[which];
    if (add) job.flags |= Job::ADDS;
    if (relu) job.flags |= Job::RECTIFIES;
    if (has(BIAS)) job.flags |= Job::ONLY_FAST;
    if (tensors[X].dtype == TH_FLOAT && !mayUseTensorCores(TH_FLOAT)) job.flags |= Job::EXACT;
    double *detail = job.details.data();
    *detail++ = (int)pass;
    for (const int64_t *values : {how.stride, how.padding, how.dilation})
      detail = std::copy_n(values, tensors[X].dim - 2, detail);
    return tryJob(job, refusal);
  }
};

/* cuDNN has no convolution over one dimension, so that gets a second of size 1 before it. */
void widen(Convolution *c) {
  for (THTensor &x : c->tensors) {
    if (x.dim == 0) continue;
    x.dim = 4;
    x.size[3] = x.size[2], x.stride[3] = x.stride[2];
    x.size[2] = 1;
  }
  THConvolution &how = c->how;
  how = {{1, how.stride[0]}, {0, how.padding[0]}, {1, how.dilation[0]}, how.groups};
}

/* Puts each tensor that is not in the layout in workspace. cuDNN tells a layout by all the strides,
 * also those of dimensions of size 1. */
bool tryInLayout(Convolution c, bool channelsLast, Refusal *refusal) {
  THTensor &written = c.tensors[(int)c.pass];
  const THTensor result = written;
  const bool add = c.add;
  Work work(result.device);
  for (THTensor &x : c.tensors) {
    if (x.dim == 0) continue;
    THTensor given = x, layout = (channelsLast ? channelsLastLayout : contiguousLayout)(x.shape);
    std::copy_n(layout.stride, x.dim, x.stride);
    if (TH_sameLayout(&x, &given) && isAligned(x)) continue;
    x = work.tensorLike(x);
    if (&x != &written) copy(&x, &given);
  }
  bool direct = written.storage == result.storage;
  c.add = add && direct;
  if (!c.tryRunning(refusal)) return false;
  if (!direct) add ? applyTo(result, TH_ROW_add, &written) : copy(&result, &written);
  return true;
}

void raise(const Convolution &c, const Refusal &refusal) {
  char action[256];
  snprintf(action, sizeof action, "%s %s with %s%s",
           c.pass == Pass::Y ? "convolve" : "differentiate the convolution of",
           TH_describe(&c.tensors[X]), TH_describe(&c.tensors[WEIGHT]),
           THC_switch(THC_CUDNN_DETERMINISTIC) ? " deterministically" : "");
  refusal.raise(action);
}

/* Returns false, with no error, if it has a bias and cuDNN declines. */
bool convolve(Convolution c) {
  const THTensor &x = c.tensors[X], &y = c.tensors[Y];
  bool channelsLast = TH_isChannelsLast(&x) || TH_isChannelsLast(&y);
  if (x.dim == 3) widen(&c);
  int64_t batch = x.size[0], sample = TH_max(TH_count(&x), TH_count(&y)) / batch;
  if (TH_max(sample, TH_count(&c.tensors[WEIGHT])) > INT32_MAX)
    return !THC_fail("cuDNN takes at most %d elements in a sample or in the weights", INT32_MAX);
  int64_t most = TH_max(1, THC_MOST_CONVOLVED / sample);
  for (int64_t first = 0; first < batch && !TH_failed(); first += most) {
    Convolution part = c;
    part.add |= c.pass == Pass::WEIGHT && first > 0;
    for (int which : {Y, X, RESIDUAL})
      if (c.has(which))
        part.tensors[which] = narrowed(c.tensors[which], 0, first, TH_min(most, batch - first));
    Refusal refusal, second;
    if (tryInLayout(part, channelsLast, &refusal)) continue;
    if (c.has(BIAS)) return false;
    if (!tryInLayout(part, !channelsLast, &second)) raise(part, refusal);
  }
  return true;
}

} // namespace

THEpilogue convolveFused(const THTensor &out, const THTensor &x, const THTensor &weight,
                         const THConvolution &how, THEpilogue epilogue) {
  Convolution plain = {Pass::Y, {out, x, weight}, how}, fused = plain;
  if (epilogue.bias && how.groups == 1 && mayUseTensorCores(x.dtype)) {
    fused.tensors[BIAS] = alongChannels(*epilogue.bias, out.dim);
    if (epilogue.residual) fused.tensors[RESIDUAL] = *epilogue.residual;
    fused.relu = epilogue.activation.row == TH_ROW_relu;
    if (fused.relu && convolve(fused)) return NO_EPILOGUE;
    fused.relu = false;
    if (convolve(fused)) return {nullptr, nullptr, epilogue.activation};
  }
  convolve(plain);
  return epilogue;
}

bool convolutionInputGrad(const THTensor *gradX, const THTensor *gradOut, const THTensor *weight,
                          const THConvolution *how, bool add) {
  convolve({Pass::X, {*gradOut, *gradX, *weight}, *how, add});
  return Work(gradX->device).finish();
}

bool convolutionWeightGrad(const THTensor *gradWeight, const THTensor *gradOut, const THTensor *x,
                           const THConvolution *how, bool add) {
  convolve({Pass::WEIGHT, {*gradOut, *x, *gradWeight}, *how, add});
  return Work(x->device).finish();
}

} // namespace thc
