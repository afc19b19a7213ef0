#include "TH/normalize.h"
#include "engine/op.h"

TH_ATTRS(Softmax, int dim; bool log;);

static bool softmaxShape(const THCall *c) {
  const THTensor *x = c->in[0];
  return TH_checkAxis(x, ((const Softmax *)c->attrs)->dim) && TH_checkFloating(x) &&
         TH_declare(c->out[0], x->dtype, &x->shape);
}

static bool softmaxRun(const THCall *c) {
  const Softmax *a = c->attrs;
  return TH_kernels(c->in[0])->softmax(c->out[0], c->in[0], a->dim, a->log);
}

static bool gradShape(const THCall *c) {
  const THTensor *g = c->in[0];
  return TH_checkOperand(g, "result", c->in[1], &g->shape) && softmaxShape(c);
}

static bool gradRun(const THCall *c) {
  const Softmax *a = c->attrs;
  return TH_kernels(c->in[0])->softmaxGrad(c->out[0], c->in[0], c->in[1], a->log);
}

static THTensor *lowerGrad(THScope *s, THCall *c) {
  const Softmax *a = c->attrs;
  THTensor *g = c->in[0], *y = c->in[1];
  THTensor *total = TH_sum(s, a->log ? g : TH_strongMul(s, g, y, 1), 1u << a->dim);
  return a->log ? TH_sub(s, g, TH_strongMul(s, total, TH_exp(s, y), 1))
                : TH_strongMul(s, TH_sub(s, g, total), y, 1);
}

static bool gradDeclines(const THCall *c, unsigned wanted) {
  return (void)wanted, ((const Softmax *)c->attrs)->dim != c->in[0]->dim - 1;
}

/* The gradient, from that of the result and the result. */
static const THOp gradOp = {"softmaxGrad",
                            &SoftmaxType,
                            .kernel = TH_KERNEL(softmaxGrad),
                            .shape = gradShape,
                            .run = gradRun,
                            .lower = lowerGrad,
                            .declines = gradDeclines,
                            .cuts = {"* > *", TH_CUT_LOWERED, .refine = TH_alongItsDim}};
TH_REGISTER(gradOp, 2);

static void softmaxDerive(THScope *s, const THCall *c, THGradients *grad) {
  grad->in[0] = TH_apply(s, &gradOp, c->attrs, grad->out[0], c->out[0]);
}

/* The result does not depend on the shift, so no gradient need flow through that. */
static THTensor *lowerSoftmax(THScope *s, THCall *c) {
  const Softmax *a = c->attrs;
  THTensor *x = c->in[0];
  if (TH_count(x) == 0) return TH_clone(s, x);
  x = TH_sub(s, x, TH_reduce(s, TH_MAXIMUM, TH_detach(s, x), 1u << a->dim, false));
  THTensor *powers = TH_exp(s, x), *total = TH_sum(s, powers, 1u << a->dim);
  if (a->log) return TH_sub(s, x, TH_log(s, total));
  /* A weight of zero passes on no gradient, not even a NaN. */
  THTensor *weights = TH_div(s, powers, total);
  return TH_maskedFill(s, weights, TH_eqScalar(s, weights, 0), 0);
}

static const THOp softmaxOp = {"softmax",
                               &SoftmaxType,
                               .kernel = TH_KERNEL(softmax),
                               .autocast = TH_FLOAT_ON_GPU,
                               .reads = {TH_OUT(0)},
                               .shape = softmaxShape,
                               .run = softmaxRun,
                               .derive = softmaxDerive,
                               .lower = lowerSoftmax,
                               .cuts = {"* > *", TH_CUT_LOWERED, .refine = TH_alongItsDim}};
TH_REGISTER(softmaxOp, 1);

static THTensor *softmax(THScope *s, THTensor *x, int dim, bool log) {
  if (TH_failed()) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn(softmaxOp.name);
  return TH_apply(s, &softmaxOp, (&(Softmax){dim, log}), x);
}

THTensor *TH_softmax(THScope *s, THTensor *x, int dim) { return softmax(s, x, dim, false); }

THTensor *TH_logSoftmax(THScope *s, THTensor *x, int dim) { return softmax(s, x, dim, true); }
