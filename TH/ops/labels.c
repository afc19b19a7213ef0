/* Losses of class labels. */
#include "TH/index.h"
#include "TH/normalize.h"
#include "ops/crossentropy.h"
#include "ops/losses.h"
#include "ops/planes.h"
#include "ops/values.h"

THTensor *TH_labels(THScope *s, THTensor *labels) {
  if (TH_failed() || !TH_isFloating(labels->dtype)) return TH_cast(s, labels, TH_LONG);
  return TH_checkWholeLabels(s, labels) ? TH_cast(s, TH_detach(s, labels), TH_LONG) : NULL;
}

/* A narrow type has rounded the higher labels to those of other classes. */
static bool checkTellsApart(const THTensor *labels, int64_t last) {
  int64_t most = INT64_C(1) << TH_min(TH_traitsOf(labels->dtype)->digits, 62);
  return !TH_isNarrow(labels->dtype) || last <= most ||
         TH_fail("%s holds whole numbers only up to %" PRId64 ", not up to %" PRId64
                 "; use a torch.LongTensor",
                 TH_describeType(labels), most, last);
}

THTensor *TH_labelsBetween(THScope *s, THTensor *labels, int64_t first, int64_t last) {
  if (TH_failed() || !checkTellsApart(labels, last)) return NULL;
  THTensor *whole = TH_labels(s, labels);
  return whole && TH_checkLabels(s, whole, first, last) ? whole : NULL;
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
  return TH_checkFloating(x) && TH_checkComputedAlike(x, weights) &&
         checkTellsApart(labels, classes);
}

/* Whether a look at the labels shows that none is ignored. It also names a label that is no class,
 * which gathering would call a bad index. Labels that would have to be waited for get no look. */
static bool noneIgnored(THScope *s, THTensor *labels, int64_t classes, double ignored) {
  if (labels->device != TH_CPU || TH_isTracked(s, labels) || TH_count(labels) == 0) return false;
  THSpan span = TH_spanOf(s, labels);
  bool none = ignored < span.lowest || ignored > span.highest;
  if (!none) span = TH_spanOf(s, TH_maskedFill(s, labels, TH_eqScalar(s, labels, ignored), 1));
  return !TH_failed() && TH_checkSpan(span, "label", TH_INDEX_BASE, (double)classes) && none;
}

/* How the log-probabilities of a sample make its loss. */
typedef struct Scoring {
  THTensor *weights; /* NULL, or one for each class */
  double ignored, smoothing;
  THLossReduction reduction;
} Scoring;

/* The sum over the classes of x, each times its weight. */
static THTensor *sumOfClasses(THScope *s, THTensor *x, int classDim, THTensor *weights) {
  if (TH_failed()) return NULL;
  x = TH_widened(s, x);
  if (weights) x = weighted(s, TH_withTrailing(s, weights, x->dim - 1 - classDim), x);
  return TH_sum(s, x, 1u << classDim);
}

/* How much each sample counts, in the shape of the labels and the type of `like`. */
static THTensor *sharesOf(THScope *s, const THTensor *like, THTensor *labels, THTensor *skipped,
                          THTensor *weights) {
  if (TH_failed()) return NULL;
  THTensor *shares = weights ? TH_gather(s, TH_reshape(s, weights, TH_SHAPE(-1)), 0,
                                         TH_reshape(s, labels, TH_SHAPE(-1)))
                             : TH_full(s, like->dtype, like->device, &labels->shape, 1);
  return TH_maskedFill(s, TH_reshape(s, shares, &labels->shape), skipped, 0);
}

/* The sum of losses that have been weighted, or their mean. */
static THTensor *reduceShares(THScope *s, THTensor *losses, THTensor *shares,
                              THLossReduction reduction) {
  THTensor *sum = TH_sum(s, losses, TH_ALL_DIMS);
  if (reduction == TH_LOSS_MEAN) sum = weightedMean(s, sum, TH_sum(s, shares, TH_ALL_DIMS));
  return TH_reshape(s, sum, TH_SCALAR_SHAPE);
}

static THTensor *weightedNll(THScope *s, THTensor *x, int classDim, THTensor *labels, Scoring how) {
  THTensor *skipped = TH_eqScalar(s, labels, how.ignored);
  labels = TH_maskedFill(s, labels, skipped, TH_INDEX_BASE);
  THTensor *picked = TH_widened(s, TH_gather(s, x, classDim, labels));
  THTensor *shares = sharesOf(s, picked, labels, skipped, how.weights);
  THTensor *losses = TH_weigh(s, shares, picked, how.smoothing - 1);
  if (how.smoothing > 0)
    losses = TH_addScaled(s, losses, sumOfClasses(s, x, classDim, how.weights),
                          -how.smoothing / (double)x->size[classDim]);
  losses = TH_maskedFill(s, losses, skipped, 0);
  return how.reduction == TH_LOSS_EACH ? TH_squeeze(s, losses, classDim)
                                       : reduceShares(s, losses, shares, how.reduction);
}

static THTensor *nll(THScope *s, THTensor *x, THTensor *labels, Scoring how) {
  if (TH_failed()) return NULL;
  int classDim = x->dim > 1;
  if (!checkLabelled(x, classDim, labels, how.weights)) return TH_failedIn("nllLoss");
  THShape onePerSample = x->shape;
  onePerSample.size[classDim] = 1;
  labels = TH_reshape(s, TH_labels(s, labels), &onePerSample);
  bool allCount = labels && noneIgnored(s, labels, x->size[classDim], how.ignored);
  if (TH_failed()) return TH_failedIn("nllLoss");
  how.weights = TH_widened(s, how.weights);
  if (how.weights || how.smoothing > 0 || !allCount || how.reduction == TH_LOSS_EACH)
    return asLossOf(s, weightedNll(s, x, classDim, labels, how), x);
  /* The usual case takes few ops, as a recurrent network comes here at every time step. */
  THTensor *sum = TH_sum(s, TH_widened(s, TH_gather(s, x, classDim, labels)), TH_ALL_DIMS);
  double divisor = how.reduction == TH_LOSS_MEAN ? (double)TH_count(labels) : 1;
  return TH_reshape(s, asLossOf(s, TH_divScalar(s, sum, -divisor), x), TH_SCALAR_SHAPE);
}

THTensor *TH_nllLoss(THScope *s, THTensor *x, THTensor *labels, THTensor *weights, int64_t ignored,
                     THLossReduction reduction) {
  return nll(s, x, labels, (Scoring){weights, (double)ignored, 0, reduction});
}

static bool checkClasses(const THTensor *x, const THTensor *weights, double smoothing) {
  if (x->dim == 0) return TH_fail("%s has no classes", TH_describe(x));
  if (!(smoothing >= 0 && smoothing <= 1))
    return TH_fail("the label smoothing must be between 0 and 1, not %g", smoothing);
  return !weights || TH_sameShape(&weights->shape, TH_SHAPE(x->size[x->dim > 1])) ||
         TH_fail("the input is %s, so the weight cannot be %s", TH_describe(x),
                 TH_describe(weights));
}

/* Checks that the labels have x's shape without its classes, which `samples` gets. */
static bool checkSamples(const THTensor *x, const THTensor *labels, THShape *samples) {
  *samples = (THShape){x->dim - 1, {x->size[0]}};
  for (int d = 2; d < x->dim; d++) samples->size[d - 1] = x->size[d];
  return x->dim == 1 || TH_sameShape(&labels->shape, samples) ||
         TH_fail("%s needs labels of size %s, not %s", TH_describe(x), TH_describeShape(samples),
                 TH_describeShape(&labels->shape));
}

THTensor *TH_labelLoss(THScope *s, THTensor *x, THTensor *labels, THTensor *weights,
                       int64_t ignored, double smoothing, THLossReduction reduction) {
  if (TH_failed()) return NULL;
  THShape samples;
  if (!checkClasses(x, weights, smoothing) || !checkSamples(x, labels, &samples))
    return TH_failedIn("nllLoss");
  return nll(s, x, labels, (Scoring){weights, (double)ignored, smoothing, reduction});
}

/* By the op, to which the classes of each sample are a row. */
static THTensor *scoreRows(THScope *s, THTensor *x, THTensor *labels, int64_t ignored,
                           Scoring how) {
  int classDim = x->dim > 1;
  THShape samples, order = {.dim = x->dim};
  if (!checkSamples(x, labels, &samples) || !checkLabelled(x, classDim, labels, how.weights))
    return TH_failedIn("crossEntropy");
  int64_t classes = x->size[classDim], count = TH_count(labels);
  for (int d = 0; d < x->dim; d++) order.size[d] = d == x->dim - 1 ? classDim : d + (d > 0);
  if (x->dim != 2) x = TH_reshape(s, TH_permute(s, x, &order), TH_SHAPE(count, classes));
  labels = TH_selectorFor(s, x, TH_labels(s, labels), TH_LONG);
  if (labels && labels->dim != 1) labels = TH_reshape(s, labels, TH_SHAPE(count));
  THTensor *losses = TH_crossEntropyOfRows(s, x, labels, ignored, how.smoothing), *shares = NULL;
  if (!labels || !losses) return NULL;
  if (how.weights ||
      (how.reduction == TH_LOSS_MEAN && !noneIgnored(s, labels, classes, how.ignored))) {
    THTensor *skipped = TH_eqScalar(s, labels, how.ignored);
    labels = TH_maskedFill(s, labels, skipped, TH_INDEX_BASE);
    shares = sharesOf(s, losses, labels, skipped, how.weights);
  }
  if (how.weights) losses = weighted(s, shares, losses);
  if (how.reduction == TH_LOSS_EACH) return TH_reshape(s, losses, &samples);
  return shares ? reduceShares(s, losses, shares, how.reduction)
                : TH_reduceLoss(s, losses, how.reduction);
}

static THTensor *scoreProbabilities(THScope *s, THTensor *logs, THTensor *target, Scoring how) {
  if (TH_failed()) return NULL;
  int classDim = logs->dim > 1;
  target = TH_affine(s, target, how.smoothing - 1, -how.smoothing / (double)logs->size[classDim]);
  if (how.weights)
    target = TH_strongMul(s, target, TH_withTrailing(s, how.weights, logs->dim - 1 - classDim), 1);
  THTensor *losses = TH_sum(s, weighted(s, target, logs), 1u << classDim);
  return TH_reduceLoss(s, TH_squeeze(s, losses, classDim), how.reduction);
}

THTensor *TH_crossEntropy(THScope *s, THTensor *x, THTensor *target, THTensor *weights,
                          int64_t ignored, double smoothing, THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (!checkClasses(x, weights, smoothing)) return TH_failedIn("crossEntropy");
  int classDim = x->dim > 1;
  Scoring how = {TH_widened(s, weights), (double)ignored, smoothing, reduction};
  bool isSoft = TH_isFloating(target->dtype) && TH_sameShape(&target->shape, &x->shape);
  if (isSoft && ignored >= TH_INDEX_BASE)
    return TH_fail("crossEntropy: a target of probabilities cannot ignore class %" PRId64, ignored);
  /* The op smooths evenly. The classes of a picture are planes, which a softmax reads in place. */
  bool byRows = !isSoft && !(weights && smoothing > 0) && (x->dim <= 2 || x->stride[1] == 1);
  THTensor *logs = byRows ? NULL : TH_logSoftmax(s, TH_widened(s, x), classDim);
  THTensor *loss = byRows ? scoreRows(s, x, target, ignored, how)
                   : isSoft
                       ? scoreProbabilities(s, logs, TH_widened(s, target), how)
                       : TH_labelLoss(s, logs, target, how.weights, ignored, smoothing, reduction);
  return asLossOf(s, loss, x);
}
