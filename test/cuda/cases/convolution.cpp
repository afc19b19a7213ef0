/* Convolution, and the choice of cuDNN's engines. */
#include "harness.h"

namespace {

void convolve(Trial &t, const Sizes &x, const Sizes &weight, THConvolution how) {
  t.roundings = 2048, t.narrowRoundings = 4; /* the bias may be added to a rounded sum */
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
  t.roundings = 2048, t.narrowRoundings = 16;
  THTensor *gradX = t.input({2, 3, 5, 5}), *gradWeight = t.input({4, 3, 3, 3});
  THTensor *x = t.input({2, 3, 5, 5}), *weight = t.input({4, 3, 3, 3});
  TH_requireGrad(x, gradX);
  TH_requireGrad(weight, gradWeight);
  THTensor *y = TH_convolution(s, x, weight, nullptr, &PADDED), *seed = t.input({2, 4, 5, 5});
  Switched timed(THC_CUDNN_BENCHMARK, t.layout == MISALIGNED || t.dtype == TH_DOUBLE);
  TH_backward(s, 1, &y, &seed, 0);
}

COMPARE("convolution: a NaN reaches only the results whose window holds it", FLOAT) {
  t.roundings = 2048;
  THTensor *x = t.leaf({1, 3, 7, 7}), *weight = t.leaf({4, 3, 3, 3});
  THTensor *corner = TH_zeros(s, x, TH_SHAPE(7, 7));
  TH_fill(s, TH_narrow(s, TH_narrow(s, corner, 0, 0, 1), 1, 0, 1), NAN);
  t.give(TH_convolution(s, TH_add(s, x, corner), weight, nullptr, &PADDED));
}

CASE("convolution: each way of choosing an engine") {
  for (THCSwitch which : {THC_CUDNN_BENCHMARK, THC_CUDNN_FASTEST, THC_CUDNN_DETERMINISTIC}) {
    Switched on(which, true);
    EXPECT(convolutionError(s, 5) < 1e-3);
  }
}

CASE("convolution: a choice is made once, and obeys the switch for determinism") {
  THCCounts first = emulatedCounts();
  convolutionError(s, 7);
  THCCounts second = emulatedCounts();
  EXPECT(second.rankings == first.rankings + 3 && second.unrepeatable > first.unrepeatable);
  convolutionError(s, 7);
  THCCounts third = emulatedCounts();
  EXPECT(third.rankings == second.rankings && third.plans == second.plans);
  Switched on(THC_CUDNN_DETERMINISTIC, true);
  EXPECT(convolutionError(s, 7) < 1e-3 && emulatedCounts().unrepeatable == third.unrepeatable);
}

CASE("convolution: when every engine fails, the error has cuDNN's reason") {
  constexpr int SUBLIBRARY_UNAVAILABLE = 3009;
  THTensor *x = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(2, 2, 11, 1), 1);
  failEngines(SUBLIBRARY_UNAVAILABLE);
  TH_convolution(s, x, x, nullptr, &PADDED);
  failEngines(0);
  expectError("CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE: as it was told to");
  EXPECT(valuesOf(s, TH_convolution(s, x, x, nullptr, &PADDED))[4] == 22);
}

CASE("convolution: narrow types go to the tensor cores as they are, channels last") {
  for (THDtype dtype : NARROW) {
    THTensor *x = TH_convolvable(s, TH_full(s, dtype, GPU, TH_SHAPE(2, 8, 5, 5), 1));
    THTensor *weight = TH_full(s, dtype, GPU, TH_SHAPE(8, 8, 1, 1), 1);
    EXPECT(TH_isChannelsLast(TH_convolution(s, x, weight, nullptr, &PADDED)));
    THCCounts before = emulatedCounts();
    EXPECT(TH_convolution(s, x, weight, nullptr, &PADDED));
    THCCounts after = emulatedCounts();
    EXPECT(after.launches == before.launches + 1 && after.offCores == before.offCores);
  }
}

CASE("convolution: an engine that had no room is not tried again") {
  if (TH_backendOf(GPU)->uncached) skip("the cache is off");
  Switched on(THC_CUDNN_FASTEST, true);
  THTensor *x = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(3, 3, 3, 3), 1);
  for (int i = 0; i < 2; i++) TH_clear(TH_convolution(s, x, x, nullptr, &PADDED));
  int64_t allocations = emulatedCounts().allocations;
  EXPECT(TH_convolution(s, x, x, nullptr, &PADDED) && emulatedCounts().allocations == allocations);
}

/* A GPU is free not to use TF32, but the emulation always does. */
CASE("TF32: only where it is switched on") {
  THTensor *x = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(128, 64), 1 + 0x1p-14);
  THTensor *ones = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(64, 64), 1);
  EXPECT(valuesOf(s, TH_mm(s, x, ones))[0] == 64 + 0x1p-8);
  EXPECT(convolutionError(s, 16) < 5e-4);
  Switched products(THC_TF32_MATMUL, true), convolutions(THC_TF32_CONVOLUTION, true);
  double product = valuesOf(s, TH_mm(s, x, ones))[0], error = convolutionError(s, 16);
  EXPECT(fabs(product - 64) < 0.01 && error < 0.1);
  if (isEmulated()) EXPECT(product == 64 && error > 5e-4);
}
