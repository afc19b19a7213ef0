/* Distances and CTC, and the lowered forms of searching and of sampling on a grid. */
#include "harness.h"

COMPARE("distances: every kind of order, and rows that coincide", PLAIN_FLOATING) {
  t.roundings = 256;
  THTensor *x = t.leaf({2, 19, 7}), *y = t.leaf({2, 35, 7});
  for (double p : {2.0, 1.0, 0.0, 2.5, (double)INFINITY}) t.give(TH_distances(s, x, y, p));
  t.give(TH_distances(s, x, x, 2));
}

COMPARE("ctc: more states than threads, and a target that is impossible", PLAIN_FLOATING) {
  t.roundings = 256, t.needsHost = true;
  int64_t frames = isEmulated() ? 12 : 400, labels = frames / 3;
  THTensor *x = t.leaf({frames, 3, 5}, -3, 0), *targets = t.whole(TH_LONG, {3, 140}, 2, 5);
  THTensor *inputLengths = t.placed(TH_LONG, {3}, {(double)frames, 9, 2});
  THTensor *targetLengths = t.placed(TH_LONG, {3}, {(double)labels, 0, 140});
  t.give(TH_ctcLoss(s, x, targets, inputLengths, targetLengths, 1, true, TH_LOSS_EACH));
}

COMPARE("searchSorted: ties, infinities and NaN", PLAIN_FLOATING) {
  THTensor *sorted = TH_sort(s, t.awkward({3, 21}), 1, false, nullptr),
           *values = t.awkward({3, 40});
  for (bool right : {false, true}) t.give(TH_searchSorted(s, sorted, values, right));
}

COMPARE("gridSample: every mode and padding", FLOAT) {
  t.roundings = 1024;
  THTensor *x = t.leaf({2, 2, 4, 5}), *grid = t.leaf({2, 3, 3, 2});
  for (THInterpolation mode : {TH_INTERPOLATE_NEAREST, TH_INTERPOLATE_LINEAR, TH_INTERPOLATE_CUBIC})
    for (THPadding padding : {TH_PAD_CONSTANT, TH_PAD_REPLICATE, TH_PAD_REFLECT}) {
      THGridSampling how = {mode, padding, false};
      t.give(TH_gridSample(s, x, grid, &how));
    }
}
