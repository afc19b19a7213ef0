/* The loss of connectionist temporal classification. Only its recursion is a kernel, which
 * formulas/ctc.h describes: ordinary ops lay out the states, and gather their scores. */
#include "core/ctc.h"

#include <math.h>

#include "TH/arithmetic.h"
#include "TH/arrange.h"
#include "TH/construct.h"
#include "TH/index.h"
#include "TH/loss.h"
#include "TH/scan.h"
#include "TH/statistics.h"
#include "core/scope.h"
#include "engine/lower.h"
#include "engine/op.h"
#include "ops/values.h"

/* ---- The sum over paths ---- */

/* The inputs of the ops below, in order. Only the gradient op has the last two. */
enum { SCORES, SKIPS, FRAMES, STATES, GRAD_OUT, ARRIVALS };

static bool checkTyped(const THTensor *x, THDtype dtype, const char *role, const THShape *shape) {
  return TH_checkOperand(&(THTensor){.dtype = dtype, .device = x->device}, role, x, shape);
}

static bool checkLattice(const THCall *c) {
  const THTensor *scores = c->in[SCORES];
  if (scores->dim != 3 || scores->size[2] == 0)
    return TH_fail("%s is no scores of states", TH_describe(scores));
  const THShape *batch = TH_SHAPE(scores->size[1]);
  return TH_checkFloating(scores) &&
         checkTyped(c->in[SKIPS], TH_BYTE, "skips", TH_SHAPE(scores->size[1], scores->size[2])) &&
         checkTyped(c->in[FRAMES], TH_LONG, "frames", batch) &&
         checkTyped(c->in[STATES], TH_LONG, "states", batch);
}

static THCtc kernelArguments(const THCall *c, const THTensor *arrivals) {
  return (THCtc){c->in[SCORES], c->in[SKIPS], c->in[FRAMES], c->in[STATES], arrivals};
}

static bool gradShape(const THCall *c) {
  const THTensor *scores = c->in[SCORES];
  return checkLattice(c) &&
         TH_checkOperand(scores, "gradient", c->in[GRAD_OUT], TH_SHAPE(scores->size[1])) &&
         checkTyped(c->in[ARRIVALS], TH_DOUBLE, "arrivals", &scores->shape) &&
         TH_declare(c->out[0], scores->dtype, &scores->shape);
}

static bool gradRun(const THCall *c) {
  THCtc how = kernelArguments(c, c->in[ARRIVALS]);
  return TH_kernels(how.scores)->ctcGrad(c->out[0], c->in[GRAD_OUT], &how);
}

/* It is never recorded. */
static const THOp gradOp = {"ctcGrad", .kernel = TH_KERNEL(ctcGrad), .shape = gradShape,
                            .run = gradRun};
TH_REGISTER(gradOp, ARRIVALS + 1);

static bool pathsShape(const THCall *c) {
  const THTensor *scores = c->in[SCORES];
  return checkLattice(c) && TH_declare(c->out[0], scores->dtype, TH_SHAPE(scores->size[1])) &&
         TH_declare(c->out[1], TH_DOUBLE, &scores->shape);
}

static bool pathsRun(const THCall *c) {
  THCtc how = kernelArguments(c, c->out[1]);
  return TH_kernels(how.scores)->ctc(c->out[0], &how);
}

static void pathsDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (TH_isRecording(s))
    TH_deriveLowered(s, c, grad);
  else
    grad->in[SCORES] = TH_apply(s, &gradOp, NULL, c->in[SCORES], c->in[SKIPS], c->in[FRAMES],
                                c->in[STATES], grad->out[0], c->out[1]);
}

/* Each row of a matrix moved `by` columns on, behind columns of `fill`. */
static THTensor *shifted(THScope *s, THTensor *x, int64_t by, double fill) {
  if (TH_failed()) return NULL;
  THTensor *parts[] = {TH_full(s, x->dtype, x->device, TH_SHAPE(x->size[0], by), fill), x};
  return TH_narrow(s, TH_cat(s, 2, parts, 1), 1, 0, x->size[1]);
}

static THTensor *lowerPaths(THScope *s, THCall *c) {
  THTensor *scores = TH_cast(s, c->in[SCORES], TH_DOUBLE), *skips = c->in[SKIPS];
  THTensor *numbers = TH_range(s, TH_LONG, skips->device, 0, 1, skips->size[1]);
  THTensor *barred = TH_eqScalar(s, skips, 0), *frames = TH_unsqueeze(s, c->in[FRAMES], 1);
  THTensor *paths = TH_maskedFill(s, TH_full(s, TH_DOUBLE, skips->device, &skips->shape, 0),
                                  TH_gtScalar(s, numbers, 0), -INFINITY);
  for (int64_t t = 0; t < c->in[SCORES]->size[0] && !TH_failed(); t++) {
    THTensor *ways[] = {paths, shifted(s, paths, 1, -INFINITY),
                        TH_maskedFill(s, shifted(s, paths, 2, -INFINITY), barred, -INFINITY)};
    THTensor *arrivals = TH_squeeze(s, TH_logSumExp(s, TH_stack(s, 3, ways, 0), 1u << 0), 0);
    paths = TH_where(s, TH_add(s, arrivals, TH_select(s, scores, 0, t)), paths,
                     TH_gtScalar(s, frames, (double)t));
  }
  THTensor *left = TH_sub(s, TH_unsqueeze(s, c->in[STATES], 1), numbers);
  THTensor *isNoEnd = TH_bitOr(s, TH_ltScalar(s, left, 1), TH_gtScalar(s, left, 2));
  THTensor *all = TH_logSumExp(s, TH_maskedFill(s, paths, isNoEnd, -INFINITY), 1u << 1);
  all = TH_maskedFill(s, all, TH_eqScalar(s, all, -INFINITY), -INFINITY); /* without a gradient */
  return TH_affine(s, TH_squeeze(s, all, 1), -1, 0);
}

static const THOp pathsOp = {
    "ctc",
    .kernel = TH_KERNEL(ctc),
    .extraOutputs = 1,
    .reads = {TH_IN(SCORES) | TH_IN(SKIPS) | TH_IN(FRAMES) | TH_IN(STATES) | TH_OUT(1)},
    .shape = pathsShape,
    .run = pathsRun,
    .derive = pathsDerive,
    .lower = lowerPaths};
TH_REGISTER(pathsOp, STATES + 1);

/* ---- The targets ---- */

/* A length for each of `batch` sequences, as longs that are checked to be at most `most`. */
static THTensor *checkedLengths(THScope *s, THTensor *lengths, const char *noun, int64_t batch,
                                int64_t most) {
  if (TH_failed()) return NULL;
  if (TH_isFloating(lengths->dtype) || TH_count(lengths) != batch)
    return TH_fail("expected an integer %s for each of %" PRId64 " sequences, got %s", noun, batch,
                   TH_describe(lengths));
  lengths = TH_reshape(s, TH_cast(s, lengths, TH_LONG), TH_SHAPE(batch));
  return TH_checkBetween(s, lengths, noun, 0, most) ? lengths : NULL;
}

/* A row of `width` labels for each of the sequences, which lie end to end in `labels`. */
static THTensor *cutApart(THScope *s, THTensor *labels, THTensor *lengths, int64_t width) {
  if (TH_failed()) return NULL;
  THTensor *starts = TH_unsqueeze(s, TH_sub(s, TH_cumsum(s, lengths, 0), lengths), 1);
  THTensor *at = TH_add(s, starts, TH_range(s, TH_LONG, labels->device, TH_INDEX_BASE, 1, width));
  at = TH_flatten(s, TH_clamp(s, at, TH_INDEX_BASE, (double)labels->size[0]), 0, 1);
  return TH_reshape(s, TH_gather(s, labels, 0, at), TH_SHAPE(lengths->size[0], width));
}

/* The labels beside x, with a row for each sequence. It is as short as the lengths are known to
 * allow, and *lengths is left beside x too. */
static THTensor *rowsOfLabels(THScope *s, const THTensor *x, THTensor *targets,
                              THTensor **lengths) {
  int64_t batch = x->size[1], width = targets->dim > 0 ? targets->size[targets->dim - 1] : 0;
  bool isJoined = targets->dim == 1;
  if (!isJoined && (targets->dim != 2 || targets->size[0] != batch))
    return TH_fail("expected a vector of targets, or a row for each of %" PRId64
                   " sequences, got %s",
                   batch, TH_describe(targets));
  THTensor *own = checkedLengths(s, *lengths, "target length", batch, width);
  const char *total = "sum of the target lengths";
  if (!own || (isJoined && !TH_checkBetween(s, TH_sum(s, own, TH_ALL_DIMS), total, width, width)))
    return NULL;
  if (batch > 0 && TH_hasValues(s, own)) width = (int64_t)TH_spanOf(s, own).highest;
  *lengths = TH_toDevice(s, own, x->device);
  THTensor *labels = TH_toDevice(s, TH_labels(s, targets), x->device);
  if (!isJoined) return TH_narrow(s, labels, 1, 0, width);
  /* A target that is longer than the input is impossible, however much longer it is. A graph cannot
   * follow the lesser of two sizes that vary. */
  int64_t most = x->size[0] + 1;
  return cutApart(s, labels, *lengths, TH_sizesVary(s) && width > 0 ? most : TH_min(width, most));
}

/* The class of each state. Padding becomes blanks. */
static THTensor *classesOfStates(THScope *s, THTensor *labels, THTensor *lengths, int64_t blank,
                                 int64_t classes) {
  if (TH_failed()) return NULL;
  int64_t batch = labels->size[0], width = labels->size[1];
  THTensor *numbers = TH_range(s, TH_LONG, labels->device, 0, 1, width);
  THTensor *isPadding = TH_ge(s, numbers, TH_unsqueeze(s, lengths, 1));
  THTensor *isBlank = TH_gt(s, TH_eqScalar(s, labels, (double)blank), isPadding);
  labels = TH_maskedFill(s, labels, isPadding, (double)blank);
  /* Labels that count from 0 are out of range, which says more than that one is the blank. Where
   * a blank cannot be seen, it is put out of range too. */
  bool isSeen = isBlank && TH_hasValues(s, isBlank);
  if (!isSeen) labels = TH_maskedFill(s, labels, isBlank, 0);
  if (!TH_checkBetween(s, labels, "label", TH_INDEX_BASE, classes)) return NULL;
  if (isSeen && TH_count(isBlank) > 0 && TH_spanOf(s, isBlank).highest > 0)
    return TH_fail("a target has the label %" PRId64 ", which is the blank", blank);
  THTensor *pairs[] = {labels, TH_full(s, TH_LONG, labels->device, &labels->shape, (double)blank)};
  THTensor *parts[] = {TH_full(s, TH_LONG, labels->device, TH_SHAPE(batch, 1), (double)blank),
                       TH_flatten(s, TH_stack(s, 2, pairs, 2), 1, 2)};
  return TH_cat(s, 2, parts, 1);
}

/* ---- The loss ---- */

/* Zeros whose gradient is the probabilities of the frames that count. Those add up to 1 whatever a
 * log-softmax is given, so this changes nothing behind one. It makes the gradient of x itself that
 * of the scores before it, as PyTorch's is. */
static THTensor *normalisation(THScope *s, THTensor *x, THTensor *frames, THTensor *losses) {
  THTensor *masses = TH_squeeze(s, TH_sum(s, TH_exp(s, x), 1u << 2), 2);
  THTensor *times = TH_unsqueeze(s, TH_range(s, TH_LONG, x->device, 0, 1, x->size[0]), 1);
  THTensor *counts = TH_bitAnd(s, TH_lt(s, times, frames), TH_finiteMask(s, masses));
  counts = TH_bitAnd(s, counts, TH_finiteMask(s, losses));
  THTensor *zeros = TH_sub(s, masses, TH_detach(s, masses));
  return TH_squeeze(s, TH_sum(s, TH_maskedFill(s, zeros, TH_eqScalar(s, counts, 0), 0), 1u << 0),
                    0);
}

/* The loss of each sequence of x (frames, batch, classes). *lengths is as for rowsOfLabels. */
static THTensor *sequenceLosses(THScope *s, THTensor *x, THTensor *targets, THTensor *frames,
                                THTensor **lengths, int64_t blank) {
  if (TH_failed()) return NULL;
  if (blank < TH_INDEX_BASE || blank > x->size[2])
    return TH_fail("the blank must be a class from %d to %" PRId64 ", not %" PRId64, TH_INDEX_BASE,
                   x->size[2], blank);
  THTensor *labels = rowsOfLabels(s, x, targets, lengths);
  frames =
      TH_toDevice(s, checkedLengths(s, frames, "input length", x->size[1], x->size[0]), x->device);
  THTensor *classes = classesOfStates(s, labels, *lengths, blank, x->size[2]);
  if (!classes) return NULL;
  THTensor *skips = TH_ne(s, classes, shifted(s, classes, 2, (double)blank));
  THTensor *index = TH_expand(s, classes, TH_SHAPE(x->size[0], x->size[1], classes->size[1]));
  THTensor *states =
      TH_minimum(s, TH_affine(s, *lengths, 2, 1),
                 TH_full(s, TH_LONG, x->device, TH_SCALAR_SHAPE, (double)classes->size[1]));
  THTensor *losses = TH_apply(s, &pathsOp, NULL, TH_gather(s, x, 2, index), skips, frames, states);
  return TH_isTracked(s, x) ? TH_add(s, losses, normalisation(s, x, frames, losses)) : losses;
}

THTensor *TH_ctcLoss(THScope *s, THTensor *x, THTensor *targets, THTensor *inputLengths,
                     THTensor *targetLengths, int64_t blank, bool zeroInfinity,
                     THLossReduction reduction) {
  if (TH_failed()) return NULL;
  if (x->dim != 2 && x->dim != 3)
    return TH_fail("ctcLoss: expected frames x batch x classes, got %s", TH_describe(x));
  if (!TH_checkFloating(x)) return TH_failedIn("ctcLoss");
  THTensor *batch = TH_widened(s, x->dim == 2 ? TH_unsqueeze(s, x, 1) : x);
  if (x->dim == 2 && targets->dim == 1) targets = TH_unsqueeze(s, targets, 0);
  THTensor *losses = sequenceLosses(s, batch, targets, inputLengths, &targetLengths, blank);
  if (!losses) return TH_failedIn("ctcLoss");
  if (zeroInfinity) losses = TH_maskedFill(s, losses, TH_eqScalar(s, losses, INFINITY), 0);
  if (reduction == TH_LOSS_MEAN)
    losses = TH_div(s, losses, TH_clamp(s, TH_cast(s, targetLengths, batch->dtype), 1, INFINITY));
  if (x->dim == 2) losses = TH_squeeze(s, losses, 0);
  return TH_narrowedLike(s, TH_reduceLoss(s, losses, reduction), x, TH_ALWAYS_FLOAT);
}
