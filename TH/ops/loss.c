/* Losses of elements and of vectors. */
#include <math.h>

#include "TH/arrange.h"
#include "TH/statistics.h"
#include "ops/losses.h"
#include "ops/values.h"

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

THTensor *TH_probabilityLoss(THScope *s, THTensor *x, THTensor *target, THTensor *weights,
                             THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (!TH_checkFloating(x) || !checkFits(x, target, "target", false) ||
      !checkFits(x, weights, "weight", true))
    return TH_failedIn("binaryCrossEntropy");
  THTensor *unused = weights ? TH_eqScalar(s, weights, 0) : NULL;
  THTensor *p = TH_widened(s, unused ? TH_maskedFill(s, x, unused, 0) : x);
  THTensor *y = TH_widened(s, unused ? TH_maskedFill(s, target, unused, 0) : target);
  if (TH_failed() || !TH_checkProbabilities(s, p) || !TH_checkProbabilities(s, y))
    return TH_failedIn("binaryCrossEntropy");
  return reduceFor(s, x, weighted(s, weights, TH_binaryEntropy(s, p, y)), reduction);
}

THTensor *TH_huberLoss(THScope *s, THTensor *x, THTensor *target, double delta, THTensor *weights,
                       THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (!(delta > 0)) return TH_fail("huberLoss: delta must be positive, not %g", delta);
  if (!TH_checkFloating(x) || !TH_checkComputedAlike(x, target) ||
      !checkFits(x, weights, "weight", false))
    return TH_failedIn("huberLoss");
  THTensor *error = TH_sub(s, TH_widened(s, x), TH_widened(s, target));
  THTensor *near = TH_clamp(s, error, -delta, delta);
  THTensor *terms = TH_mul(s, near, TH_addScaled(s, error, near, -0.5));
  return reduceFor(s, x, weighted(s, weights, terms), reduction);
}

/* ---- Losses of vectors ---- */

static THTensor *pairDistance(THScope *s, THTensor *x, THTensor *y, double p, double epsilon) {
  THTensor *gaps = TH_addScalar(s, TH_sub(s, TH_widened(s, x), TH_widened(s, y)), epsilon);
  if (!gaps) return NULL;
  THDims last = 1u << TH_max(gaps->dim - 1, 0);
  return TH_dropDims(s, TH_norm(s, gaps, p, last, false), last);
}

THTensor *TH_tripletLoss(THScope *s, THTensor *anchor, THTensor *positive, THTensor *negative,
                         double margin, double p, double epsilon, bool swap,
                         THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (!(margin > 0))
    return TH_fail("tripletMarginLoss: the margin must be positive, not %g", margin);
  if (positive->dim != anchor->dim || negative->dim != anchor->dim)
    return TH_fail("tripletMarginLoss: %s, %s and %s must have equally many dimensions",
                   TH_describe(anchor), TH_describe(positive), TH_describe(negative));
  if (!TH_checkFloating(anchor) || !TH_checkComputedAlike(anchor, positive) ||
      !TH_checkComputedAlike(anchor, negative))
    return TH_failedIn("tripletMarginLoss");
  THTensor *far = pairDistance(s, anchor, negative, p, epsilon);
  if (swap) far = TH_minimum(s, far, pairDistance(s, positive, negative, p, epsilon));
  THTensor *near = TH_addScalar(s, pairDistance(s, anchor, positive, p, epsilon), margin);
  THTensor *loss = reduceFor(s, anchor, TH_clamp(s, TH_sub(s, near, far), 0, INFINITY), reduction);
  return loss ? loss : TH_failedIn("tripletMarginLoss");
}
