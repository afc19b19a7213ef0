/* Narrow scores, targets and weights are widened, so any of them may be floats beside the others.
 */
#include "TH/loss.h"

#include "TH/arrange.h"
#include "TH/index.h"
#include "TH/normalize.h"
#include "ops/crossentropy.h"
#include "ops/mixed.h"
#include "ops/planes.h"
#include "ops/values.h"

static THTensor *asLossOf(THScope *s, THTensor *loss, const THTensor *x) {
  return TH_narrowedLike(s, loss, x, TH_ALWAYS_FLOAT);
}

/* A wide total of terms like x, as a scalar of x's type. It stays wide until it is divided. */
static THTensor *finish(THScope *s, THTensor *total, const THTensor *x, THLossReduction reduction) {
  if (reduction == TH_LOSS_MEAN) total = TH_divScalar(s, total, (double)TH_count(x));
  return TH_reshape(s, asLossOf(s, total, x), TH_SCALAR_SHAPE);
}

THTensor *TH_reduceLoss(THScope *s, THTensor *terms, THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (reduction == TH_LOSS_EACH) return terms;
  return finish(s, TH_reduce(s, TH_SUM, terms, TH_ALL_DIMS, true), terms, reduction);
}

/* The loss of x, from terms in the type that x is computed in. */
static THTensor *reduceFor(THScope *s, const THTensor *x, THTensor *terms,
                           THLossReduction reduction) {
  return asLossOf(s, TH_reduceLoss(s, terms, reduction), x);
}

/* Where nothing has any weight, the mean is 0 rather than 0 / 0. */
static THTensor *weightedMean(THScope *s, THTensor *total, THTensor *weight) {
  return TH_div(s, total, TH_maskedFill(s, weight, TH_eqScalar(s, weight, 0), 1));
}

/* ---- Losses of elements ---- */

/* The target, widened and in x's shape. */
static THTensor *pairTarget(THScope *s, const char *name, const THTensor *x, THTensor *target) {
  if (TH_failed()) return NULL;
  if (TH_count(x) != TH_count(target))
    return TH_fail("%s: the input is %s, so the target cannot be %s", name, TH_describe(x),
                   TH_describe(target));
  if (!TH_checkFloating(x) || !TH_checkComputedAlike(x, target)) return TH_failedIn(name);
  if (!TH_sameShape(&x->shape, &target->shape)) target = TH_reshape(s, target, &x->shape);
  return TH_widened(s, target);
}

THTensor *TH_mseLoss(THScope *s, THTensor *x, THTensor *target, THLossReduction reduction) {
  THTensor *error = TH_sub(s, TH_widened(s, x), pairTarget(s, "mseLoss", x, target));
  if (!error) return NULL;
  if (reduction == TH_LOSS_EACH) return asLossOf(s, TH_square(s, error), x);
  return finish(s, TH_reduce(s, TH_SUM_OF_SQUARES, error, TH_ALL_DIMS, true), x, reduction);
}

THTensor *TH_smoothL1Loss(THScope *s, THTensor *x, THTensor *target, double beta,
                          THLossReduction reduction) {
  THTensor *error = TH_sub(s, TH_widened(s, x), pairTarget(s, "smoothL1Loss", x, target));
  if (!error) return NULL;
  if (!(beta >= 0)) return TH_fail("smoothL1Loss: beta cannot be %g", beta);
  if (beta == 0) return reduceFor(s, x, TH_abs(s, error), reduction);
  THTensor *near = TH_clamp(s, error, -beta, beta);
  return reduceFor(s, x, TH_scaledMul(s, near, TH_addScaled(s, error, near, -0.5), 1 / beta),
                   reduction);
}

THTensor *TH_klDivLoss(THScope *s, THTensor *x, THTensor *target, THLossReduction reduction) {
  target = pairTarget(s, "klDivLoss", x, target);
  /* An impossible outcome adds nothing, even where x is -inf. */
  THTensor *impossible = TH_leScalar(s, target, 0);
  THTensor *logRatio =
      TH_sub(s, TH_log(s, TH_maskedFill(s, target, impossible, 1)), TH_widened(s, x));
  return reduceFor(s, x, TH_mul(s, target, TH_maskedFill(s, logRatio, impossible, 0)), reduction);
}

/* Weights that go by the target's shape, in x's. They may be NULL. */
static THTensor *pairWeights(THScope *s, const THTensor *x, const THTensor *target,
                             THTensor *weights) {
  if (TH_failed() || !weights) return NULL;
  if (TH_count(weights) != TH_count(target)) {
    if (!TH_expandsTo(&weights->shape, &target->shape))
      return TH_fail("weights of size %s do not fit a target of size %s",
                     TH_describeShape(&weights->shape), TH_describeShape(&target->shape));
    weights = TH_expand(s, weights, &target->shape);
  }
  return TH_reshape(s, weights, &x->shape);
}

static THTensor *weighted(THScope *s, THTensor *weights, THTensor *terms) {
  return weights ? TH_weigh(s, TH_widened(s, weights), terms, 1) : terms;
}

static THTensor *crossEntropy(THScope *s, THTensor *yes, THTensor *logYes, THTensor *no,
                              THTensor *logNo) {
  return TH_add(s, TH_weigh(s, yes, logYes, -1), TH_weigh(s, no, logNo, -1));
}

THTensor *TH_binaryCrossEntropy(THScope *s, THTensor *x, THTensor *target, THTensor *weights,
                                THLossReduction reduction) {
  static const double TINY = 1e-12;
  THTensor *y = pairTarget(s, "binaryCrossEntropy", x, target);
  weights = pairWeights(s, x, target, weights);
  THTensor *counted = weights ? TH_maskedFill(s, x, TH_eqScalar(s, weights, 0), 0) : x;
  if (TH_failed()) return NULL;
  if (!TH_checkProbabilities(s, counted)) return TH_failedIn("binaryCrossEntropy");
  /* The targets move by as much as the probabilities do, so that the gradient is 0 wherever the two
   * agree, at 0 and 1 too. TINY is added on its own because 1 + TINY is 1 in float. */
  THTensor *p = TH_widened(s, x), *logYes = TH_log(s, TH_addScalar(s, p, TINY));
  THTensor *logNo = TH_log(s, TH_addScalar(s, TH_affine(s, p, -1, 1), TINY));
  THTensor *yes = TH_addScalar(s, y, TINY), *no = TH_addScalar(s, TH_affine(s, y, -1, 1), TINY);
  return reduceFor(s, x, weighted(s, weights, crossEntropy(s, yes, logYes, no, logNo)), reduction);
}

/* The terms for scores x and answers y. `positiveWeights` may be NULL. */
static THTensor *logitTerms(THScope *s, THTensor *x, THTensor *y, THTensor *positiveWeights) {
  x = TH_widened(s, x), y = TH_widened(s, y), positiveWeights = TH_widened(s, positiveWeights);
  THTensor *logYes = TH_logSigmoid(s, x), *logNo = TH_logSigmoid(s, TH_neg(s, x));
  THTensor *yes = positiveWeights ? TH_strongMul(s, positiveWeights, y, 1) : y;
  return crossEntropy(s, yes, logYes, TH_affine(s, y, -1, 1), logNo);
}

THTensor *TH_binaryCrossEntropyWithLogits(THScope *s, THTensor *x, THTensor *target,
                                          THTensor *weights, THLossReduction reduction) {
  THTensor *y = pairTarget(s, "binaryCrossEntropyWithLogits", x, target);
  weights = pairWeights(s, x, target, weights);
  return reduceFor(s, x, weighted(s, weights, logitTerms(s, x, y, NULL)), reduction);
}

/* ---- Losses of elements by PyTorch's rules ---- */

/* Checks that `other`, if there is one, has x's shape, or if it `mayExpand` expands to that. */
static bool checkFits(const THTensor *x, const THTensor *other, const char *noun, bool mayExpand) {
  if (!other || (mayExpand ? TH_expandsTo : TH_sameShape)(&other->shape, &x->shape))
    return TH_checkComputedAlike(x, other);
  return TH_fail("the input is %s, so the %s cannot be %s", TH_describe(x), noun,
                 TH_describe(other));
}

THTensor *TH_distanceLoss(THScope *s, THTensor *x, THTensor *target, int power, THTensor *weights,
                          THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (!checkFits(x, weights, "weight", false))
    return TH_failedIn(power == 2 ? "mseLoss" : "l1Loss");
  THTensor *wide = TH_broadcastWith(s, TH_widened(s, x), target);
  target = TH_broadcastWith(s, TH_widened(s, target), wide);
  THLossReduction first = weights ? TH_LOSS_EACH : reduction;
  THTensor *loss =
      power == 2 ? TH_mseLoss(s, wide, target, first) : TH_smoothL1Loss(s, wide, target, 0, first);
  if (!weights) return asLossOf(s, loss, x);
  weights = TH_widened(s, weights);
  loss = weighted(s, weights, loss);
  if (reduction != TH_LOSS_MEAN) return reduceFor(s, x, loss, reduction);
  THTensor *total = TH_reduceLoss(s, loss, TH_LOSS_SUM);
  return asLossOf(s, weightedMean(s, total, TH_reduceLoss(s, weights, TH_LOSS_SUM)), x);
}

THTensor *TH_divergenceLoss(THScope *s, THTensor *x, THTensor *target, bool logTarget,
                            THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (!TH_checkFloating(x) || !TH_checkComputedAlike(x, target)) return TH_failedIn("klDiv");
  target = TH_widened(s, target);
  THTensor *chances = logTarget ? TH_exp(s, target) : target;
  if (!logTarget) target = TH_log(s, TH_maskedFill(s, chances, TH_eqScalar(s, chances, 0), 1));
  return reduceFor(s, x, weighted(s, chances, TH_sub(s, target, TH_widened(s, x))), reduction);
}

THTensor *TH_logitLoss(THScope *s, THTensor *x, THTensor *target, THTensor *weights,
                       THTensor *positiveWeights, THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (!TH_checkFloating(x) || !checkFits(x, target, "target", false) ||
      !checkFits(x, weights, "weight", true) || !checkFits(x, positiveWeights, "posWeight", true))
    return TH_failedIn("binaryCrossEntropyWithLogits");
  THTensor *terms = logitTerms(s, x, target, positiveWeights);
  return reduceFor(s, x, weighted(s, weights, terms), reduction);
}

/* ---- Losses of class labels ---- */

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
