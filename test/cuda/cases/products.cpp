/* Matrix products, and the epilogues that they share with convolutions. */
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

COMPARE("gemm: few rows and a long depth", FLOATING) {
  t.roundings = 1024;
  for (auto [m, k, n] :
       {std::array<int64_t, 3>{8, 64, 12}, {1, 67, 5}, {7, 2230, 1}, {5, 301, 6}}) {
    THTensor *x = t.input({m, k}, -0.5, 0.5), *c = t.input({m, n});
    t.give(TH_linear(s, x, t.input({n, k}), t.input({n})));
    t.give(TH_gemm(s, x, t.input({k, n}), t.input({m, 1}), 0.5, 3));
    TH_deferCall(s);
    TH_assign(s, c, TH_gemm(s, x, t.input({k, n}), c, 1, 2));
  }
}

/* The values are small and whole, so that no sum is rounded. */
COMPARE("gemm: large ones whose rows are not aligned", NARROW) {
  int64_t size = isEmulated() ? 13 : 1025, depth = isEmulated() ? 5 : 257;
  THTensor *a = t.whole(t.dtype, {size, depth}, -1, 1), *b = t.whole(t.dtype, {size, depth}, -1, 1);
  THActivation relu = {TH_ROW_relu};
  THTensor *bias = t.whole(t.dtype, {size}, -1, 1), *square = TH_linear(s, a, b, bias);
  t.give(square);
  t.give(TH_fusedLinear(s, a, b, bias, square, &relu));
  t.give(TH_mm(s, TH_transpose(s, square, 0, 1), a));
  t.give(TH_gemm(s, square, b, a, 1, 2));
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

const THActivation ACTIVATIONS[] = {
    {TH_NO_ROW}, {TH_ROW_relu}, {TH_ROW_geluTanh}, {TH_ROW_leakyRelu, 0.1}};

const THConvolution PADDED = {{1, 1}, {1, 1}, {1, 1}, 1};

/* These values are exact in TF32, with which alone cuDNN fuses floats. */
THTensor *coarse(Trial &t, const Sizes &sizes) { return t.whole(t.dtype, sizes, -2, 2); }

/* How many launches the work takes, once it has run before. */
template <typename F>
int64_t launchesOf(F work) {
  EXPECT(work());
  int64_t before = emulatedCounts().launches;
  EXPECT(work());
  return emulatedCounts().launches - before;
}

} // namespace

COMPARE("quantised weights: products of few rows and of many",
        Types({TH_FLOAT, TH_HALF, TH_BFLOAT16})) {
  t.roundings = 64, t.narrowRoundings = 2, t.needsHost = true;
  for (int bits : {8, 4}) {
    THTensor *scales, *codes = TH_quantize(s, coarse(t, {19, 70}), bits, &scales);
    t.give(TH_dequantize(s, codes, scales, 19, 70, nullptr));
    t.give(TH_dequantize(s, codes, scales, 19, 70, t.whole(TH_LONG, {5}, 1, 19)));
    for (int64_t rows : {2, 11})
      for (THTensor *bias : {t.input({19}), (THTensor *)nullptr})
        t.give(TH_quantizedLinear(s, t.input({rows, 70}, -0.1, 0.1), codes, scales, 19, 70, bias));
  }
}

COMPARE("epilogue: a product with a bias, a residual and each kind of activation", FLOATING) {
  t.roundings = 128, t.narrowRoundings = 4;
  for (int64_t outputs : {8, 1}) {
    THTensor *x = t.input({5, 9}), *weight = t.input({outputs, 9}, -0.5, 0.5);
    for (THTensor *bias : {t.input({outputs}), (THTensor *)nullptr})
      for (THTensor *residual : {t.input({5, outputs}), (THTensor *)nullptr})
        for (const THActivation &f : ACTIVATIONS)
          t.give(TH_fusedLinear(s, x, weight, bias, residual, &f));
  }
}

COMPARE("epilogue: a convolution likewise, from plain and packed weights", FLOATING) {
  t.narrowRoundings = 4;
  Switched on(THC_TF32_CONVOLUTION, true);
  THTensor *x = coarse(t, {2, 8, 5, 4}), *weight = coarse(t, {8, 8, 3, 3}), *bias = coarse(t, {8});
  THTensor *packed = TH_packWeight(s, weight, &PADDED);
  for (THTensor *residual : {coarse(t, {2, 8, 5, 4}), (THTensor *)nullptr})
    for (const THActivation &f : ACTIVATIONS) {
      t.give(TH_fusedConvolution(s, x, weight, bias, residual, &PADDED, &f));
      t.give(TH_packedConvolution(s, x, packed, &weight->shape, bias, residual, &PADDED, &f));
    }
  t.give(TH_fusedConvolution(s, x, weight, nullptr, x, &PADDED, &ACTIVATIONS[1]));
}

COMPARE("epilogue: a ReLU passes a NaN on", FLOATING) {
  Switched on(THC_TF32_CONVOLUTION, true);
  THTensor *bias = t.placed(t.dtype, {4}, {1, NAN, -1, 0});
  const THActivation *relu = &ACTIVATIONS[1];
  t.give(TH_fusedLinear(s, coarse(t, {3, 8}), coarse(t, {4, 8}), bias, nullptr, relu));
  t.give(TH_fusedConvolution(s, coarse(t, {1, 2, 3, 3}), coarse(t, {4, 2, 3, 3}), bias, nullptr,
                             &PADDED, relu));
}

CASE("epilogue: it takes no launch of its own, nor does a packed weight") {
  auto ones = [&](const Sizes &sizes) {
    THShape shape = shapeOf(sizes);
    return TH_full(s, TH_BFLOAT16, GPU, &shape, 1);
  };
  THTensor *x = ones({8, 8}), *bias = ones({8}), *weight = ones({8, 8, 3, 3});
  THTensor *images = TH_convolvable(s, ones({2, 8, 4, 4})),
           *packed = TH_packWeight(s, weight, &PADDED);
  EXPECT(launchesOf([&] { return TH_linear(s, x, x, bias); }) == 1);
  for (const THActivation &f : {ACTIVATIONS[1], ACTIVATIONS[2]})
    EXPECT(launchesOf([&] { return TH_fusedLinear(s, x, x, bias, x, &f); }) == 1);
  EXPECT(launchesOf([&] {
           return TH_packedConvolution(s, images, packed, &weight->shape, bias, images, &PADDED,
                                       &ACTIVATIONS[1]);
         }) == 1);
}
