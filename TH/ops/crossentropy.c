/* The cross entropy of rows of scores. Its kernels keep two numbers for a row, where the lowered
 * form keeps every log-probability, in float. */
#include "ops/crossentropy.h"

#include "TH/index.h"
#include "TH/normalize.h"
#include "engine/lower.h"
#include "ops/values.h"

TH_ATTRS(CrossEntropy, int64_t ignored; double smoothing;);

/* The inputs of the ops below, in order. Only the gradient op has the last two. */
enum { X, LABELS, GRAD_OUT, NORMALISERS };

static bool checkRows(const THCall *c) {
  const THTensor *x = c->in[X], *labels = c->in[LABELS];
  if (x->dim != 2 || x->size[1] == 0) return TH_fail("%s is no rows of classes", TH_describe(x));
  if (labels->dtype != TH_LONG || !TH_sameShape(&labels->shape, TH_SHAPE(x->size[0])))
    return TH_fail("the labels of %s cannot be %s", TH_describe(x), TH_describe(labels));
  return TH_checkFloating(x);
}

static THCrossEntropy kernelArguments(const THCall *c, const THTensor *normalisers) {
  const CrossEntropy *a = c->attrs;
  return (THCrossEntropy){c->in[X], c->in[LABELS], normalisers, a->ignored, a->smoothing};
}

static bool lossShape(const THCall *c) {
  const THTensor *x = c->in[X];
  THDtype dtype = TH_computedType(x->dtype);
  return checkRows(c) && TH_declare(c->out[0], dtype, TH_SHAPE(x->size[0])) &&
         TH_declare(c->out[1], dtype, TH_SHAPE(x->size[0], 2));
}

static bool lossRun(const THCall *c) {
  THCrossEntropy how = kernelArguments(c, c->out[1]);
  return TH_kernels(how.x)->crossEntropy(c->out[0], &how);
}

static bool gradShape(const THCall *c) {
  const THTensor *x = c->in[X];
  THTensor wide = {.dtype = TH_computedType(x->dtype), .device = x->device};
  return checkRows(c) &&
         TH_checkOperand(&wide, "gradient", c->in[GRAD_OUT], TH_SHAPE(x->size[0])) &&
         TH_checkOperand(&wide, "normalisers", c->in[NORMALISERS], TH_SHAPE(x->size[0], 2)) &&
         TH_declare(c->out[0], x->dtype, &x->shape);
}

static bool gradRun(const THCall *c) {
  THCrossEntropy how = kernelArguments(c, c->in[NORMALISERS]);
  return TH_kernels(how.x)->crossEntropyGrad(c->out[0], c->in[GRAD_OUT], &how);
}

/* It is never recorded. */
static const THOp gradOp = {"crossEntropyGrad",
                            &CrossEntropyType,
                            .contiguous = TH_IN(NORMALISERS),
                            .kernel = TH_KERNEL(crossEntropyGrad),
                            .shape = gradShape,
                            .run = gradRun,
                            .cuts = {"r. r r r. > r."}};
TH_REGISTER(gradOp, NORMALISERS + 1);

static void lossDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (TH_isRecording(s))
    TH_deriveLowered(s, c, grad);
  else
    grad->in[X] = TH_apply(s, &gradOp, c->attrs, c->in[X], c->in[LABELS], grad->out[0], c->out[1]);
}

static THTensor *lowerLoss(THScope *s, THCall *c) {
  const CrossEntropy *a = c->attrs;
  THTensor *logs = TH_logSoftmax(s, c->in[X], 1), *labels = TH_unsqueeze(s, c->in[LABELS], 1);
  THTensor *skipped = TH_eqScalar(s, labels, (double)a->ignored);
  labels = TH_maskedFill(s, labels, skipped, TH_INDEX_BASE);
  if (!labels || !TH_checkLabels(s, labels, TH_INDEX_BASE, c->in[X]->size[1])) return NULL;
  THTensor *losses = TH_mulScalar(s, TH_gather(s, logs, 1, labels), a->smoothing - 1);
  if (a->smoothing > 0) losses = TH_addScaled(s, losses, TH_mean(s, logs, 1u << 1), -a->smoothing);
  return TH_squeeze(s, TH_maskedFill(s, losses, skipped, 0), 1);
}

static const THOp lossOp = {"crossEntropy",
                            &CrossEntropyType,
                            .kernel = TH_KERNEL(crossEntropy),
                            .extraOutputs = 1,
                            .reads = {TH_IN(X) | TH_IN(LABELS) | TH_OUT(1)},
                            .shape = lossShape,
                            .run = lossRun,
                            .derive = lossDerive,
                            .lower = lowerLoss,
                            .cuts = {"r. r > r r.", TH_CUT_LOWERED}};
TH_REGISTER(lossOp, LABELS + 1);

THTensor *TH_crossEntropyOfRows(THScope *s, THTensor *x, THTensor *labels, int64_t ignored,
                                double smoothing) {
  return TH_apply(s, &lossOp, (&(CrossEntropy){ignored, smoothing}), x, labels);
}
