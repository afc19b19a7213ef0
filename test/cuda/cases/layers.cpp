/* Pooling, the normalisations, softmax and dropout. */
#include "harness.h"

namespace {

void poolBothWays(Trial &t, const Sizes &sizes, THPooling how) {
  THTensor *x = t.leaf(sizes), *indices;
  t.give(TH_maxPool(t.s, x, &how, &indices));
  t.give(indices);
  for (bool countPadding : {false, true}) {
    how.countPadding = countPadding;
    t.give(TH_averagePool(t.s, x, &how));
  }
}

} // namespace

COMPARE("pool: one to three dimensions, padding, dilation and a last partial window", FLOATING) {
  t.roundings = 32;
  poolBothWays(t, {2, 3, 9, 8}, {2, {3, 3}, {2, 2}, {1, 1}, {1, 1}});
  poolBothWays(t, {2, 3, 8, 7}, {2, {3, 2}, {2, 3}, {1, 0}, {1, 1}, true});
  poolBothWays(t, {1, 2, 9, 9}, {2, {2, 3}, {1, 2}, {1, 1}, {3, 2}});
  poolBothWays(t, {2, 4, 5, 5}, {2, {5, 5}, {1, 1}, {0, 0}, {1, 1}});
  poolBothWays(t, {2, 8, 7, 6}, {2, {3, 3}, {2, 2}, {1, 1}, {1, 1}});
  poolBothWays(t, {3, 700}, {1, {4}, {3}, {2}, {1}});
  poolBothWays(t, {2, 2, 4, 5, 6}, {3, {2, 3, 2}, {2, 1, 2}, {0, 1, 1}, {1, 1, 1}});
  THPooling how = {2, {2, 2}, {2, 2}, {0, 0}, {1, 1}};
  THTensor *indices;
  t.give(TH_maxPool(s, t.awkward({3, 6, 8}), &how, &indices));
  t.give(indices);
}

COMPARE("pool: large windows, with ties and NaNs", FLOATING) {
  t.roundings = 128;
  poolBothWays(t, {2, 4, 12, 16}, {2, {12, 16}, {1, 1}, {0, 0}, {1, 1}});
  poolBothWays(t, {1, 3, 27, 30}, {2, {13, 11}, {7, 9}, {0, 0}, {1, 2}});
  poolBothWays(t, {2, 9001}, {1, {4500}, {4500}, {0}, {1}});
  THPooling how = {2, {12, 12}, {5, 5}, {0, 0}, {1, 1}};
  for (THTensor *x : {t.awkward({2, 3, 17, 22}), t.whole(t.dtype, {2, 3, 17, 22}, -3, -1)}) {
    THTensor *indices;
    t.give(TH_maxPool(s, x, &how, &indices));
    t.give(indices);
  }
}

CASE("pool: an index outside its plane is an error") {
  THPooling how = {1, {2}, {2}, {0}, {1}};
  THTensor *gradX = TH_empty(s, TH_FLOAT, GPU, TH_SHAPE(4)),
           *g = tensorOf(s, TH_FLOAT, GPU, {2}, {1, 1});
  TH_backendOf(GPU)->kernels[TH_FLOAT]->poolGrad(gradX, g, tensorOf(s, TH_INT, GPU, {2}, {1, 5}),
                                                 &how);
  THC_synchronize(GPU);
  expectError("index 5 is out of range for a plane of 4 elements");
}

COMPARE("batchNorm: measured and given, with and without weights", FLOATING) {
  t.roundings = 1024;
  for (const Sizes &sizes : {Sizes{9, 5},
                             {3, 4, 5, 7},
                             {2, 3, 6},
                             {4, 2, 1, 1},
                             {6, 2, 29, 27},
                             {3, 8, 2, 6},
                             {6, 36, 13, 12}}) {
    int64_t channels = sizes[1];
    THTensor *x = t.leaf(sizes, 3, 7), *weight = t.leaf({channels}), *bias = t.leaf({channels}),
             *moments[2];
    t.give(TH_batchNormMeasured(s, x, weight, bias, 1e-5, moments));
    for (THTensor *moment : moments) t.give(TH_detach(s, moment));
    t.give(TH_batchNormMeasured(s, x, nullptr, nullptr, 1e-5, moments));
    if (sizes[0] == 6) continue;
    t.give(
        TH_batchNorm(s, x, weight, bias, t.input({channels}), t.input({channels}, 0.5, 2), 1e-3));
  }
}

COMPARE("batchNorm: with a residual and a ReLU, and in place", FLOATING) {
  t.roundings = 256;
  THTensor *x = t.leaf({3, 6, 4, 5}), *weight = t.leaf({6}), *bias = t.leaf({6}), *moments[2];
  THTensor *mean = t.input({6}), *variance = t.input({6}, 0.5, 2);
  for (THTensor *residual : {(THTensor *)nullptr, t.leaf({3, 6, 4, 5})}) {
    t.give(TH_batchNormRelu(s, x, weight, bias, residual, nullptr, nullptr, 1e-5, moments));
    t.give(TH_batchNormRelu(s, x, weight, bias, residual, mean, variance, 1e-5, nullptr));
  }
  for (THTensor *residual : {(THTensor *)nullptr, t.leaf({3, 8, 4, 5})})
    t.give(TH_batchNormRelu(s, t.leaf({3, 8, 4, 5}), TH_narrow(s, t.leaf({9}), 0, 1, 8),
                            t.leaf({8}), residual, nullptr, nullptr, 1e-5, moments));
  THTensor *y = t.input({3, 6, 4, 5});
  TH_deferCall(s);
  TH_assign(s, y, TH_batchNorm(s, y, mean, variance, mean, variance, 1e-5));
}

COMPARE("batchNorm: it moves the running averages as it measures", FLOATING) {
  t.roundings = 1024;
  THDtype wide = TH_computedType(t.dtype);
  for (const Sizes &sizes : {Sizes{3, 6, 4, 5}, {5, 7, 23, 21}}) {
    THTensor *mean = TH_full(s, wide, t.device, TH_SHAPE(sizes[1]), 3),
             *variance = TH_clone(s, mean);
    THTensor *inverse = TH_clone(s, mean);
    t.give(TH_batchNormTraining(s, t.leaf(sizes), t.leaf({sizes[1]}), nullptr, nullptr, mean,
                                variance, inverse, 0.25, 1e-3, false));
    for (THTensor *vector : {mean, variance, inverse}) t.give(vector);
  }
}

COMPARE("layerNorm: centred or not, short rows and long", FLOATING) {
  t.roundings = 512;
  for (const Sizes &sizes : {Sizes{5, 1}, {7, 33}, {3, 1100}, {3, 2311}, {300, 4}, {37, 72}}) {
    THTensor *x = t.leaf(sizes, 1, 5), *weight = t.leaf({sizes[1]}), *bias = t.leaf({sizes[1]});
    t.give(TH_layerNorm(s, x, TH_SHAPE(sizes[1]), weight, bias, 1e-2));
    t.give(TH_rmsNorm(s, x, TH_SHAPE(sizes[1]), nullptr, 1e-5));
  }
}

COMPARE("groupNorm: with and without a SiLU", FLOATING) {
  t.roundings = 1024;
  for (const Sizes &sizes : {Sizes{2, 6, 5, 3}, {3, 12}, {1, 6, 41, 43}, {2, 3, 9}}) {
    THTensor *x = t.leaf(sizes, 1, 5), *weight = t.leaf({sizes[1]}), *bias = t.leaf({sizes[1]});
    t.give(TH_groupNormSilu(s, x, 3, weight, bias, 1e-5));
    t.give(TH_groupNorm(s, x, sizes[0] == 1 ? 1 : 3, nullptr, nullptr, 1e-5));
  }
}

COMPARE("batchNorm, layerNorm, groupNorm: weights that are floats", NARROW) {
  t.roundings = 1024;
  THTensor *x = t.leaf({3, 6, 6}), *moments[2];
  THTensor *weight = TH_cast(s, t.leaf({6}), TH_FLOAT), *bias = TH_cast(s, t.leaf({6}), TH_FLOAT);
  t.give(TH_batchNormMeasured(s, x, weight, bias, 1e-5, moments));
  t.give(TH_batchNorm(s, x, weight, bias, moments[0], moments[1], 1e-5));
  t.give(TH_layerNorm(s, x, TH_SHAPE(6), weight, bias, 1e-5));
  t.give(TH_groupNorm(s, x, 2, weight, bias, 1e-5));
}

COMPARE("layerNorm, groupNorm: values whose squares are out of range", FLOATING) {
  t.roundings = 512;
  for (double sign : {1, -1}) {
    double unit = ldexp(1, (int)sign * ilogb(TH_traitsOf(t.dtype)->largest) * 4 / 5);
    THTensor *x = TH_mulScalar(s, t.leaf({2, 4, 35}), unit);
    t.give(TH_layerNorm(s, x, TH_SHAPE(35), nullptr, nullptr, 0));
    t.give(TH_groupNorm(s, x, 2, nullptr, nullptr, 0));
  }
}

COMPARE("softmax: along each dimension, short rows and long", FLOATING) {
  t.roundings = 128;
  THTensor *x = t.leaf({3, 6, 35}, -20, 20), *rows = t.leaf({3, 2203});
  for (auto softmax : {TH_softmax, TH_logSoftmax}) {
    for (int dim = 0; dim < 3; dim++) t.give(softmax(s, x, dim));
    t.give(softmax(s, rows, 1));
    t.give(softmax(s, t.awkward({30, 5}), 1));
    t.give(softmax(s,
                   t.placed(t.dtype, {2, 5},
                            {-INFINITY, -INFINITY, -INFINITY, -INFINITY, 2, -INFINITY, -INFINITY,
                             -INFINITY, -INFINITY, -INFINITY}),
                   1));
  }
}

COMPARE("losses: cross entropy with weights, smoothing and an ignored label", FLOATING) {
  t.roundings = 64;
  THTensor *x = t.leaf({9, 5}), *labels = t.whole(TH_LONG, {9}, 1, 5);
  t.give(TH_crossEntropy(s, x, labels, nullptr, -100, 0, TH_LOSS_MEAN));
  t.give(TH_crossEntropy(s, x, labels, t.input({5}, 0.5, 2), 2, 0.1, TH_LOSS_MEAN));
  t.give(TH_mseLoss(s, x, t.input({9, 5}), TH_LOSS_SUM));
  t.give(TH_logitLoss(s, x, t.input({9, 5}, 0, 1), nullptr, nullptr, TH_LOSS_EACH));
}

COMPARE("crossEntropy: long rows, and ignored ones that are NaN", FLOATING) {
  t.roundings = 64;
  THTensor *spoilt = t.placed(t.dtype, {4, 1}, {0, NAN, 0, 0});
  THTensor *x = TH_add(s, t.leaf({4, 2301}, -20, 20), spoilt);
  THTensor *labels = t.placed(TH_LONG, {4}, {2301, -100, 1, 77});
  for (double smoothing : {0.0, 0.2})
    t.give(TH_crossEntropy(s, x, labels, nullptr, -100, smoothing, TH_LOSS_EACH));
}

CASE("losses: bad labels and probabilities are raised by the next wait") {
  THTensor *x = TH_full(s, TH_FLOAT, GPU, TH_SHAPE(2, 3), 0.5);
  auto raises = [](THTensor *result, const char *words) {
    EXPECT(result);
    THC_synchronize(GPU);
    expectError(words);
  };
  raises(TH_nllLoss(s, x, tensorOf(s, TH_FLOAT, GPU, {2}, {1, 2.5}), nullptr, -100, TH_LOSS_MEAN),
         "the label 2.5 is not a whole number");
  raises(
      TH_crossEntropy(s, x, tensorOf(s, TH_LONG, GPU, {2}, {1, 4}), nullptr, -100, 0, TH_LOSS_SUM),
      "the label 4 is not between 1 and 3");
  raises(TH_labelsBetween(s, tensorOf(s, TH_INT, GPU, {2}, {0, 4}), 0, 3),
         "the label 4 is not between 0 and 3");
  for (THDtype dtype : FLOATING) {
    x = TH_cast(s, x, dtype);
    raises(TH_binaryCrossEntropy(s, TH_mulScalar(s, x, 3), x, nullptr, TH_LOSS_MEAN),
           "the probability 1.5 is not between 0 and 1");
  }
}

COMPARE("dropout: the same key drops the same elements", FLOATING) {
  THDropout how = {t.whole(TH_LONG, {2}, 0, INT32_MAX), 0.4};
  THTensor *x = t.input({3, 7, 211});
  if (t.device == TH_CPU) x = TH_cast(s, x, TH_computedType(t.dtype));
  THTensor *out = TH_empty(s, x->dtype, t.device, &x->shape);
  TH_backendOf(t.device)->kernels[x->dtype]->dropout(out, x, &how);
  t.give(TH_cast(s, out, t.dtype));
}

COMPARE("cell: an LSTM and a GRU, in both directions", FLOATING) {
  t.roundings = 1024, t.narrowRoundings = 16; /* a rounding of h reaches all the later steps */
  for (bool reverse : {false, true}) {
    THTensor *c;
    t.give(TH_lstm(s, t.leaf({5, 3, 28}), t.leaf({3, 7}), t.leaf({3, 7}),
                   t.leaf({28, 7}, -0.5, 0.5), t.leaf({28}), nullptr, reverse, &c));
    t.give(c);
    t.give(TH_gru(s, t.leaf({2, 4, 27}), t.leaf({4, 9}), t.leaf({27, 9}, -0.5, 0.5), nullptr,
                  reverse));
  }
}
