/* Matrix products, convolution and attention. */
#include <array>

#include "harness.h"

COMPARE("gemm: plain and batched, with every kind of addend", ALL_TYPES) {
  t.roundings = 128;
  for (auto [m, k, n] :
       {std::array<int64_t, 3>{5, 7, 3}, {1, 6, 4}, {4, 6, 1}, {3, 1, 5}, {1, 1, 1}}) {
    t.give(TH_gemm(s, t.leaf({m, k}), t.leaf({k, n}), t.leaf({n}), 2, 3));
    t.give(TH_gemm(s, t.leaf({2, m, k}), t.leaf({2, k, n}), nullptr, 1, 0));
  }
  t.give(TH_mm(s, TH_expand(s, t.leaf({4, 5}), TH_SHAPE(3, 4, 5)), t.leaf({3, 5, 2})));
  t.give(TH_mm(s, TH_expand(s, t.leaf({1, 5}), TH_SHAPE(4, 5)), t.leaf({5, 2})));
  t.give(TH_linear(s, t.leaf({6, 9}), t.leaf({4, 9}), t.leaf({4})));
}

COMPARE("gemm: parts of larger matrices, and in place", FLOATING) {
  t.roundings = 128;
  THTensor *a = TH_narrow(s, t.input({5, 11}), 1, 2, 7),
           *b = TH_narrow(s, t.input({7, 9}), 1, 1, 4);
  t.give(TH_mm(s, a, b));
  t.give(TH_mm(s, TH_transpose(s, b, 0, 1), TH_transpose(s, a, 0, 1)));
  THTensor *c = t.input({5, 4});
  TH_deferCall(s);
  TH_assign(s, c, TH_gemm(s, a, b, c, 0.5, 2));
}

/* The first half of the sum needs more digits than the type has, and the second cancels it. */
CASE("gemm: narrow types sum in float, on every device") {
  for (THDevice device = 1; device <= THC_deviceCount(); device++)
    for (THDtype dtype : NARROW) {
      THTensor *a = tensorOf(s, dtype, device, {1, 4}, {4096, 1, -4096, 0.5});
      THTensor *ones = TH_full(s, dtype, device, TH_SHAPE(4, 2), 1);
      expectClose({1.5, 1.5}, valuesOf(s, TH_mm(s, a, ones)), 0);
      expectClose({3, 3}, valuesOf(s, TH_strongMm(s, a, ones, 2)), 0);
    }
}

COMPARE("mendProduct: a zero cancels an infinity or a NaN", FLOATING) {
  t.roundings = 1024;
  t.give(TH_strongMm(s, t.awkward({4, 9, 3}), t.awkward({4, 3, 7}), 0.5));
}

namespace {

void convolve(Trial &t, const Sizes &x, const Sizes &weight, THConvolution how) {
  t.roundings = 2048;
  t.give(TH_convolution(t.s, t.leaf(x), t.leaf(weight, -0.5, 0.5), t.leaf({weight[0]}), &how));
}

const THConvolution PADDED = {{1, 1}, {1, 1}, {1, 1}, 1};

/* The largest difference of a convolution and its gradients from the CPU's. */
double convolutionError(THScope *s, int64_t channels) {
  Trial trials[] = {{s, TH_CPU, TH_FLOAT, CONTIGUOUS}, {s, GPU, TH_FLOAT, CONTIGUOUS}};
  for (Trial &t : trials) convolve(t, {2, channels, 6, 6}, {16, channels, 3, 3}, PADDED);
  double error = 0;
  for (size_t i = 0; i < trials[0].results.size(); i++) {
    THTensor *difference =
        TH_sub(s, TH_detach(s, trials[0].results[i]), TH_toDevice(s, trials[1].results[i], TH_CPU));
    double largest = TH_item(TH_reduce(s, TH_MAXIMUM, TH_abs(s, difference), TH_ALL_DIMS, false));
    if (!(largest <= error)) error = largest;
  }
  return error;
}

} // namespace

COMPARE("convolution: one to three dimensions, strides, dilation and groups", FLOATING) {
  convolve(t, {2, 3, 7, 6}, {4, 3, 3, 3}, PADDED);
  convolve(t, {2, 4, 9, 8}, {6, 2, 3, 2}, {{2, 1}, {1, 2}, {1, 2}, 2});
  convolve(t, {1, 4, 5, 5}, {4, 1, 3, 3}, {{1, 1}, {0, 0}, {1, 1}, 4});
  convolve(t, {3, 5, 4, 4}, {2, 5, 1, 1}, {{3, 3}, {0, 0}, {1, 1}, 1});
  convolve(t, {2, 1, 3, 3}, {3, 1, 3, 3}, {{1, 1}, {0, 0}, {1, 1}, 1});
  convolve(t, {2, 3, 11}, {2, 3, 4}, {{2}, {1}, {2}, 1});
  convolve(t, {2, 2, 4, 5, 3}, {3, 2, 2, 3, 1}, {{1, 2, 1}, {1, 0, 0}, {1, 1, 1}, 1});
}

COMPARE("convolution: transposed, and a large batch", FLOAT) {
  THConvolution how = {{2, 2}, {1, 0}, {1, 1}, 1};
  const int64_t extra[] = {1, 0};
  t.roundings = 2048;
  t.give(TH_transposedConvolution(s, t.leaf({2, 3, 4, 3}), t.leaf({3, 2, 3, 3}), t.leaf({2}), &how,
                                  extra));
  if (t.layout <= CHANNELS_LAST) convolve(t, {5, 7, 33, 31}, {1, 7, 1, 1}, how);
}

COMPARE("convolution: gradients that add to what is there", FLOATING) {
  t.roundings = 2048;
  THTensor *gradX = t.input({2, 3, 5, 5}), *gradWeight = t.input({4, 3, 3, 3});
  THTensor *x = t.input({2, 3, 5, 5}), *weight = t.input({4, 3, 3, 3});
  TH_requireGrad(x, gradX);
  TH_requireGrad(weight, gradWeight);
  THTensor *y = TH_convolution(s, x, weight, nullptr, &PADDED), *seed = t.input({2, 4, 5, 5});
  Switched timed(THC_CUDNN_BENCHMARK, true);
  TH_backward(s, 1, &y, &seed, 0);
}

COMPARE("convolution: a NaN reaches only the results whose window holds it", FLOAT) {
  t.roundings = 2048;
  THTensor *x = t.leaf({1, 3, 7, 7}), *weight = t.leaf({4, 3, 3, 3});
  THTensor *corner = TH_zeros(s, x, TH_SHAPE(7, 7));
  TH_fill(s, TH_narrow(s, TH_narrow(s, corner, 0, 0, 1), 1, 0, 1), NAN);
  t.give(TH_convolution(s, TH_add(s, x, corner), weight, nullptr, &PADDED));
}

CASE("convolution: each way of choosing an algorithm") {
  for (THCSwitch which : {THC_CUDNN_BENCHMARK, THC_CUDNN_FASTEST, THC_CUDNN_DETERMINISTIC}) {
    Switched on(which, true);
    EXPECT(convolutionError(s, 5) < 1e-3);
  }
}

CASE("convolution: a choice is made once, and obeys the switch for determinism") {
  THCEmulatedCounts first = emulatedCounts();
  convolutionError(s, 7);
  THCEmulatedCounts second = emulatedCounts();
  EXPECT(second.rankings == first.rankings + 3 && second.unrepeatable > first.unrepeatable);
  Switched on(THC_CUDNN_DETERMINISTIC, true);
  convolutionError(s, 7);
  EXPECT(emulatedCounts().rankings == second.rankings);
  EXPECT(emulatedCounts().unrepeatable == second.unrepeatable);
}

CASE("convolution: an algorithm that had no room is not tried again") {
  if (TH_backendOf(GPU)->uncached) skip("the cache is off");
  Switched on(THC_CUDNN_FASTEST, true);
  THTensor *x = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(3, 3, 3, 3), 1);
  for (int i = 0; i < 2; i++) TH_clear(TH_convolution(s, x, x, nullptr, &PADDED));
  int64_t allocations = emulatedCounts().allocations;
  EXPECT(TH_convolution(s, x, x, nullptr, &PADDED) && emulatedCounts().allocations == allocations);
}

/* A GPU is free not to use TF32, but the emulation always does. */
CASE("TF32: only where it is switched on") {
  THTensor *x = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(64, 64), 1 + 0x1p-14);
  THTensor *ones = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(64, 64), 1);
  EXPECT(valuesOf(s, TH_mm(s, x, ones))[0] == 64 + 0x1p-8);
  EXPECT(convolutionError(s, 16) < 5e-4);
  Switched products(THC_TF32_MATMUL, true), convolutions(THC_TF32_CONVOLUTION, true);
  double product = valuesOf(s, TH_mm(s, x, ones))[0], error = convolutionError(s, 16);
  EXPECT(fabs(product - 64) < 0.01 && error < 0.1);
  if (isEmulated()) EXPECT(product == 64 && error > 5e-4);
}

namespace {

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

} // namespace

COMPARE("attention: masks and causality", FLOATING) {
  t.roundings = 256;
  for (bool causal : {false, true})
    t.give(TH_attention(s, t.leaf({2, 2, 5, 4}), t.leaf({2, 1, 6, 4}), t.leaf({2, 1, 6, 3}),
                        t.whole(TH_BYTE, {5, 1}, 0, 1), 0.5, causal, 0));
}

COMPARE("attention: keys from a cache, which groups of heads share", FLOATING) {
  t.roundings = 256;
  THTensor *sums;
  t.give(TH_groupedAttention(s, t.leaf({2, 6, 3, 4}), t.leaf({2, 2, 7, 4}), t.leaf({2, 2, 7, 3}),
                             nullptr, 0.5, true, 4, 0, &sums));
  t.give(sums);
}

COMPARE("attention: dropout, grouped heads, offsets and the log-sum-exp", PLAIN_FLOATING) {
  t.roundings = 256;
  attend(t, {7, 5, 4, true});
  attend(t, {3, 7, 2, true, 2, t.placed(t.dtype, {3, 1}, {1, -INFINITY, 0})});
  attend(t, {1, 6, 2, true, 4});
  attend(t, {2, 3, 1, true, INT32_MAX});
  attend(t, {3, 140, 4, false, 0, t.input({4, 1, 140})});
  attend(t, {5, 140, 1, true, 130, t.input({4, 1, 140})});
}

COMPARE("attention: hidden keys and values that are NaN", FLOATING) {
  t.roundings = 256;
  THTensor *seen = t.placed(TH_BYTE, {6}, {1, 0, 1, 1, 0, 1});
  THTensor *spoilt = t.placed(t.dtype, {6, 1}, {0, NAN, 0, 0, INFINITY, 0});
  THTensor *q = t.leaf({2, 2, 5, 4}), *k = t.leaf({2, 2, 6, 4}), *v = t.leaf({2, 2, 6, 3});
  t.give(TH_attention(s, q, TH_add(s, k, spoilt), TH_add(s, v, spoilt), seen, 0.5, false, 0));
}
