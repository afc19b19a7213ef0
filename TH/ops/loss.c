#include "TH/loss.h"

#include "TH/index.h"
#include "ops/op.h"

THTensor *TH_labels(THScope *s, THTensor *labels) {
  if (TH_failed()) return NULL;
  if (TH_isFloating(labels->dtype) && TH_count(labels) > 0) {
    labels = TH_detach(s, labels);
    THTensor *odd = TH_maskedFill(s, TH_abs(s, labels), TH_eq(s, labels, TH_trunc(s, labels)), 0);
    double largest = TH_item(TH_reduce(s, TH_MAXIMUM, odd, TH_ALL_DIMS, false));
    if (largest != 0) return TH_fail("the label %g is not a whole number", largest);
  }
  return TH_cast(s, labels, TH_LONG);
}

static bool checkLabelled(const THTensor *x, int classDim, const THTensor *labels,
                          const THTensor *weights) {
  if (x->dim == 0 || x->size[classDim] == 0) return TH_fail("%s has no classes", TH_describe(x));
  int64_t classes = x->size[classDim];
  if (TH_count(labels) != TH_count(x) / classes)
    return TH_fail("%s needs %" PRId64 " labels, not %" PRId64, TH_describe(x),
                   TH_count(x) / classes, TH_count(labels));
  if (weights && TH_count(weights) != classes)
    return TH_fail("got %" PRId64 " weights for %" PRId64 " classes", TH_count(weights), classes);
  return TH_checkSameType(x, weights);
}

THTensor *TH_nllLoss(THScope *s, THTensor *x, THTensor *labels, THTensor *weights, int64_t ignored,
                     THLossReduction reduction) {
  if (TH_failed()) return NULL;
  int classDim = x->dim > 1;
  if (!checkLabelled(x, classDim, labels, weights)) return TH_failedIn("nllLoss");
  THShape onePerSample = x->shape;
  onePerSample.size[classDim] = 1;
  labels = TH_reshape(s, TH_labels(s, labels), &onePerSample);
  THTensor *skipped = TH_eqScalar(s, labels, (double)ignored);
  labels = TH_maskedFill(s, labels, skipped, TH_INDEX_BASE);
  THTensor *shares = weights ? TH_gather(s, TH_reshape(s, weights, TH_SHAPE(-1)), 0,
                                         TH_reshape(s, labels, TH_SHAPE(-1)))
                             : TH_full(s, x->dtype, x->device, &onePerSample, 1);
  shares = TH_maskedFill(s, TH_reshape(s, shares, &onePerSample), skipped, 0);
  THTensor *picked = TH_maskedFill(s, TH_gather(s, x, classDim, labels), skipped, 0);
  THTensor *losses = TH_scaledMul(s, picked, shares, -1);
  if (reduction == TH_LOSS_EACH) return TH_squeeze(s, losses, classDim);
  THTensor *total = TH_sum(s, losses, TH_ALL_DIMS);
  if (reduction == TH_LOSS_MEAN) {
    /* With every sample ignored, the loss is 0 rather than 0 / 0. */
    THTensor *count = TH_sum(s, shares, TH_ALL_DIMS);
    total = TH_div(s, total, TH_maskedFill(s, count, TH_eqScalar(s, count, 0), 1));
  }
  return TH_reshape(s, total, TH_SCALAR_SHAPE);
}
