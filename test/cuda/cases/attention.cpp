/* Attention, by products and by cuDNN. */
#include "harness.h"

namespace {

/* The tensor cores take the weights, and the gradients of the scores, in 16 bits. */
constexpr double WEIGHTS_ROUNDED = 4;

struct Heads {
  int64_t queries, keys, keyHeads;
  bool causal;
  int64_t offset;
  THTensor *mask;
};

/* Dropout's key is drawn on the tensors' device, so this calls the kernels with one of its own. */
void attend(Trial &t, Heads h) {
  auto perQuery = [&](int64_t columns) { return t.input({2, 4, h.queries, columns}); };
  auto perKey = [&](int64_t columns) { return t.input({2, h.keyHeads, h.keys, columns}); };
  THTensor *sums = TH_empty(t.s, t.dtype, t.device, TH_SHAPE(2, 4, h.queries));
  THAttention how = {perQuery(4),
                     perKey(4),
                     perKey(5),
                     h.mask ? TH_expand(t.s, h.mask, TH_SHAPE(2, 4, h.queries, h.keys)) : nullptr,
                     {t.whole(TH_LONG, {2}, 0, INT32_MAX), 0.3},
                     0.4,
                     h.causal,
                     h.offset,
                     sums};
  const THKernels *kernels = TH_backendOf(t.device)->kernels[t.dtype];
  kernels->attention(perQuery(5), &how);
  THTensor *tensors[] = {perQuery(4), perKey(4), perKey(5), perQuery(5)};
  kernels->attentionGrad(tensors[0], tensors[1], tensors[2], tensors[3], &how);
  t.give(sums);
}

/* Heads as a model has them: views of a matrix with a row for each position. */
THTensor *headsOf(Trial &t, int64_t heads, int64_t positions, int64_t width) {
  return TH_transpose(t.s, t.leaf({2, positions, heads, width}, -1, 1), 1, 2);
}

void attendFused(Trial &t, Heads h, int64_t width) {
  Switched compiling(THC_CUDNN_BENCHMARK, true);
  THTensor *sums;
  t.give(TH_groupedAttention(
      t.s, headsOf(t, 4, h.queries, width), headsOf(t, h.keyHeads, h.keys, width),
      headsOf(t, h.keyHeads, h.keys, 8), nullptr, 0.3, h.causal, h.offset, 0, &sums));
  t.give(sums);
}

/* How many of its two passes cuDNN runs. */
int64_t fusedPasses(THScope *s, Heads h, int64_t width) {
  Trial t(s, GPU, TH_BFLOAT16, CONTIGUOUS);
  int64_t before = emulatedCounts().attentions;
  attendFused(t, h, width);
  return emulatedCounts().attentions - before;
}

} // namespace

COMPARE("attention: masks and causality", FLOATING) {
  t.roundings = 256, t.narrowRoundings = WEIGHTS_ROUNDED;
  for (bool causal : {false, true})
    t.give(TH_attention(s, t.leaf({2, 2, 5, 4}), t.leaf({2, 1, 6, 4}), t.leaf({2, 1, 6, 3}),
                        t.whole(TH_BYTE, {5, 1}, 0, 1), 0.5, causal, 0));
}

COMPARE("attention: keys from a cache, which groups of heads share", FLOATING) {
  t.roundings = 256, t.narrowRoundings = WEIGHTS_ROUNDED;
  THTensor *sums;
  t.give(TH_groupedAttention(s, t.leaf({2, 6, 3, 4}), t.leaf({2, 2, 7, 4}), t.leaf({2, 2, 7, 3}),
                             nullptr, 0.5, true, 4, 0, &sums));
  t.give(sums);
}

COMPARE("attention: dropout, grouped heads, offsets and the log-sum-exp", PLAIN_FLOATING) {
  t.roundings = 256, t.narrowRoundings = WEIGHTS_ROUNDED;
  attend(t, {7, 5, 4, true});
  attend(t, {3, 7, 2, true, 2, t.placed(t.dtype, {3, 1}, {1, -INFINITY, 0})});
  attend(t, {1, 6, 2, true, 4});
  attend(t, {2, 3, 1, true, INT32_MAX});
  attend(t, {3, 140, 4, false, 0, t.input({4, 1, 140})});
  attend(t, {5, 140, 1, true, 130, t.input({4, 1, 140})});
}

COMPARE("attention: hidden keys and values that are NaN", FLOATING) {
  t.roundings = 256, t.narrowRoundings = WEIGHTS_ROUNDED;
  THTensor *seen = t.placed(TH_BYTE, {6}, {1, 0, 1, 1, 0, 1});
  THTensor *spoilt = t.placed(t.dtype, {6, 1}, {0, NAN, 0, 0, INFINITY, 0});
  THTensor *q = t.leaf({2, 2, 5, 4}), *k = t.leaf({2, 2, 6, 4}), *v = t.leaf({2, 2, 6, 3});
  t.give(TH_attention(s, q, TH_add(s, k, spoilt), TH_add(s, v, spoilt), seen, 0.5, false, 0));
}

COMPARE("attention: fused, with causal masks and grouped heads", NARROW) {
  t.roundings = 256, t.narrowRoundings = WEIGHTS_ROUNDED;
  attendFused(t, {9, 9, 4, true}, 16);
  attendFused(t, {7, 5, 2, true}, 8);
  attendFused(t, {3, 10, 1, true, 7}, 8);
  attendFused(t, {5, 6, 2, false}, 40);
  attendFused(t, {1, 6, 2, true, 5}, 8);
  attendFused(t, {4, 4, 4, true}, 24);
}

COMPARE("attention: fused, beside NaNs that nothing depends on", NARROW) {
  t.roundings = 256, t.narrowRoundings = WEIGHTS_ROUNDED;
  Switched compiling(THC_CUDNN_BENCHMARK, true);
  THTensor *last = t.placed(t.dtype, {5, 1}, {0, 0, 0, INFINITY, NAN});
  THTensor *q = headsOf(t, 2, 5, 40), *k = headsOf(t, 1, 5, 40), *v = headsOf(t, 1, 5, 40);
  THTensor *y = TH_groupedAttention(s, TH_add(s, q, last), TH_add(s, k, last), TH_add(s, v, last),
                                    nullptr, 0.2, true, 0, 0, nullptr);
  t.give(TH_narrow(s, y, 2, 0, 3));
}

CASE("attention: cuDNN takes what it can, and products the rest") {
  EXPECT(fusedPasses(s, {9, 9, 2, true}, 16) == 2 && fusedPasses(s, {3, 10, 1, true, 7}, 8) == 2);
  EXPECT(fusedPasses(s, {3, 10, 1, true, 2}, 8) == 0 && fusedPasses(s, {4, 4, 4}, 12) == 0);
  EXPECT(fusedPasses(s, {4, 4, 4}, 24) == 0);
  EXPECT(fusedPasses(s, {1, 6, 4}, 8) == 0);
  Switched on(THC_CUDNN_DETERMINISTIC, true);
  EXPECT(fusedPasses(s, {9, 9, 2, true}, 16) == 1);
}

CASE("attention: lengths that keep changing are not each compiled, but one that stays is") {
  THTensor *all = TH_full(s, TH_HALF, GPU, TH_SHAPE(1, 1, 64, 8), 1);
  auto isFused = [&](int64_t length) {
    int64_t mark = TH_mark(s), before = emulatedCounts().attentions;
    THTensor *x = TH_narrow(s, all, 2, 0, length);
    EXPECT(TH_attention(s, x, x, x, nullptr, 0.125, false, 0));
    TH_release(s, mark);
    return emulatedCounts().attentions > before;
  };
  for (int64_t length = 3; length < 40; length++) isFused(length);
  EXPECT(!isFused(2));
  for (int i = 0; i < 1024; i++) isFused(2);
  EXPECT(isFused(2));
}
