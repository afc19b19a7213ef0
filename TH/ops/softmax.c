#include "TH/normalize.h"
#include "engine/op.h"

TH_ATTRS(Softmax, int dim; bool log;);

static bool softmaxShape(const THCall *c) {
  const THTensor *x = c->in[0];
  return TH_checkAxis(x, ((const Softmax *)c->attrs)->dim) &&
         TH_declare(c->out[0], x->dtype, &x->shape);
}

static bool softmaxRun(const THCall *c) {
  const Softmax *a = c->attrs;
  return TH_kernels(c->in[0])->softmax(c->out[0], c->in[0], a->dim, a->log);
}

static bool gradShape(const THCall *c) {
  const THTensor *g = c->in[0];
  if (((const Softmax *)c->attrs)->dim != g->dim - 1)
    return TH_fail("it is defined only along the last dimension of %s", TH_describe(g));
  return TH_checkOperand(g, "result", c->in[1], &g->shape) && softmaxShape(c);
}

static bool gradRun(const THCall *c) {
  const Softmax *a = c->attrs;
  return TH_kernels(c->in[0])->softmaxGrad(c->out[0], c->in[0], c->in[1], a->log);
}

/* The gradient along the last dimension in one pass. It is never recorded. */
static const THOp gradOp = {"softmaxGrad", &SoftmaxType, .kernel = TH_KERNEL(softmaxGrad),
                            .shape = gradShape, .run = gradRun};
TH_REGISTER(gradOp, 2);

static void softmaxDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Softmax *a = c->attrs;
  THTensor *g = grad->out[0], *out = c->out[0];
  if (a->dim == out->dim - 1 && !TH_isTracked(s, g) && !TH_isTracked(s, out)) {
    grad->in[0] = TH_apply(s, &gradOp, a, g, out);
    return;
  }
  THTensor *total = TH_sum(s, a->log ? g : TH_strongMul(s, g, out, 1), 1u << a->dim);
  grad->in[0] = a->log ? TH_sub(s, g, TH_strongMul(s, total, TH_exp(s, out), 1))
                       : TH_strongMul(s, TH_sub(s, g, total), out, 1);
}

static const THOp softmaxOp = {"softmax",
                               &SoftmaxType,
                               .reads = {TH_OUT(0)},
                               .kernel = TH_KERNEL(softmax),
                               .shape = softmaxShape,
                               .run = softmaxRun,
                               .derive = softmaxDerive};
TH_REGISTER(softmaxOp, 1);

static THTensor *softmax(THScope *s, THTensor *x, int dim, bool log) {
  if (TH_failed()) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn(softmaxOp.name);
  return TH_apply(s, &softmaxOp, (&(Softmax){dim, log}), x);
}

THTensor *TH_softmax(THScope *s, THTensor *x, int dim) { return softmax(s, x, dim, false); }

THTensor *TH_logSoftmax(THScope *s, THTensor *x, int dim) { return softmax(s, x, dim, true); }
