#include "graph/structure.h"

#include <math.h>

/* ---- Sources ---- */

Source TH_sourceLike(const THTensor *x, THSlot slot, bool tracked) {
  Source source = {slot, x->dtype, x->device, x->shape, .tracked = tracked};
  for (int d = 0; d < x->dim && !TH_isContiguous(x); d++) source.stride[d] = x->stride[d] + 1;
  return source;
}

bool TH_checkLeastSizes(const Source *input, const THTensor *x) {
  for (int d = 0; d < x->dim; d++)
    if (x->size[d] < input->least[d])
      return TH_fail("dimension %d of input %d must be at least %" PRId64
                     ", as the function has other ops below that, and it is %s",
                     d + TH_INDEX_BASE, input->slot + TH_INDEX_BASE, input->least[d],
                     TH_describe(x));
  return true;
}

static bool sourceShape(const THCall *c) {
  const Source *a = c->attrs;
  THTensor *x = c->out[0];
  x->device = a->device;
  if (!TH_declare(x, a->dtype, &a->shape)) return false;
  for (int d = 0; d < x->dim && a->stride[0] != 0; d++) x->stride[d] = a->stride[d] - 1;
  if (c->op == &TH_inputOp && !TH_isContiguous(x)) return TH_fail("it must be contiguous");
  if (a->written && TH_mayRepeat(x)) return TH_fail("it cannot be written: its elements repeat");
  return TH_checkGeometry(x);
}

const THOp TH_inputOp = {"input", &SourceType, TH_OP_AUXILIARY, .shape = sourceShape};
const THOp TH_stateOp = {"state", &SourceType, TH_OP_AUXILIARY, .shape = sourceShape};
TH_REGISTER(TH_inputOp, 0);
TH_REGISTER(TH_stateOp, 0);

TH_ATTRS(Constant, THDtype dtype; THDevice device; THShape shape; double values[16];);
_Static_assert(sizeof((Constant){0}.values) == TH_CONSTANT_ELEMENTS * sizeof(double), "");

static bool constantShape(const THCall *c) {
  const Constant *a = c->attrs;
  c->out[0]->device = a->device;
  return TH_declare(c->out[0], a->dtype, &a->shape) &&
         (TH_count(c->out[0]) <= TH_CONSTANT_ELEMENTS ||
          TH_fail("it can have up to %d elements", TH_CONSTANT_ELEMENTS));
}

static bool constantRun(const THCall *c) {
  const THTensor *x = c->out[0];
  for (int64_t i = 0; i < TH_count(x); i++)
    TH_storageSet(x->storage, x->offset + i, ((const Constant *)c->attrs)->values[i]);
  return !TH_failed();
}

static const THOp constantOp = {"constant", &ConstantType, TH_OP_AUXILIARY, .shape = constantShape,
                                .run = constantRun};
TH_REGISTER(constantOp, 0);

THTensor *TH_constant(THScope *s, const THTensor *x) {
  if (TH_count(x) > TH_CONSTANT_ELEMENTS) return NULL;
  Constant a = {x->dtype, x->device, x->shape};
  for (int64_t i = 0; i < TH_count(x); i++) {
    int64_t at = x->offset;
    for (int64_t d = x->dim - 1, rest = i; d >= 0; rest /= x->size[d--])
      at += rest % x->size[d] * x->stride[d];
    a.values[i] = TH_storageGet(x->storage, at);
    if (x->dtype == TH_LONG && fabs(a.values[i]) >= 0x1p53) return NULL;
  }
  return TH_applyCall(s, &(THCall){&constantOp, &a});
}

/* ---- Sinks ---- */

static bool outputShape(const THCall *c) { return (void)c, true; }

static bool writeShape(const THCall *c) {
  const THTensor *target = c->in[0], *x = c->in[1];
  const THCall *source = TH_sourceCall(target);
  if (!TH_isSource(source) || !((const Source *)source->attrs)->written)
    return TH_fail("its target must be an input or a state that is marked as written");
  if (!TH_sameShape(&target->shape, &x->shape))
    return TH_fail("%s cannot go to %s", TH_describe(x), TH_describe(target));
  return TH_checkSameType(target, x);
}

static bool writeRun(const THCall *c) {
  if (TH_count(c->in[0]) > 0) TH_kernels(c->in[0])->copy(c->in[0], c->in[1]);
  return true;
}

static bool accumulateRun(const THCall *c) {
  THTensor *total = c->in[0];
  if (TH_count(total) > 0)
    TH_kernels(total)->pointwise(TH_ROW_add, total, (THTensor *[]){total, c->in[1], NULL}, 0, 0);
  return true;
}

#define SINK(opName, ...) \
  { .name = opName, .flags = TH_OP_EFFECT | TH_OP_AUXILIARY, .extraOutputs = -1, __VA_ARGS__ }

const THOp TH_outputOp = SINK("output", .attrs = &OutputType, .shape = outputShape);
const THOp TH_writeOp = SINK("write", .shape = writeShape, .run = writeRun);
const THOp TH_accumulateOp = SINK("accumulate", .shape = writeShape, .run = accumulateRun);
TH_REGISTER(TH_outputOp, 1);
TH_REGISTER(TH_writeOp, 2);
TH_REGISTER(TH_accumulateOp, 2);

/* ---- Where gradients go ---- */

static bool detachShape(const THCall *c) {
  const THTensor *x = c->in[0], *heir = c->in[1];
  return !heir || (TH_sameShape(&x->shape, &heir->shape) && x->dtype == heir->dtype) ||
         TH_fail("the gradient of %s cannot go to %s", TH_describe(x), TH_describe(heir));
}

static void detachDerive(THScope *s, const THCall *c, THGradients *grad) {
  (void)s, (void)c;
  grad->in[1] = grad->out[0];
}

const THOp TH_detachOp = {.name = "detach",
                          .flags = TH_OP_VIEW | TH_OP_AUXILIARY,
                          .optional = TH_IN(1),
                          .shape = detachShape,
                          .derive = detachDerive};
TH_REGISTER(TH_detachOp, 2);

static bool trackShape(const THCall *c) { return TH_checkFloating(c->in[0]); }

static void trackDerive(THScope *s, const THCall *c, THGradients *grad) {
  (void)s, (void)c, (void)grad;
}

const THOp TH_trackOp = {"track", .flags = TH_OP_VIEW | TH_OP_AUXILIARY, .shape = trackShape,
                         .derive = trackDerive};
TH_REGISTER(TH_trackOp, 1);

/* ---- The host ---- */

static bool hostShape(const THCall *c) {
  const Host *a = c->attrs;
  c->out[0]->device = a->device;
  return TH_declare(c->out[0], a->dtype, &a->shape);
}

THTensor *TH_askHost(THScope *s, Host request, const THTensor *like, int count, THTensor **inputs) {
  request.dtype = like ? like->dtype : TH_FLOAT;
  request.device = like ? like->device : TH_CPU;
  request.shape = like ? like->shape : *TH_SHAPE(0);
  return TH_applyCall(s, &(THCall){&TH_hostOp, &request, count, inputs, {NULL}});
}

/* The gradient of a result goes to the host, and a token stands for it. The tokens add up as any
 * gradients do, and so the call's own turn comes after them all. */
static void hostDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Host *a = c->attrs;
  if (a->need == TH_NEED_RESULT) {
    grad->in[0] = TH_askHost(s, (Host){TH_NEED_SEED, a->call, a->index}, NULL, 1, grad->out);
    return;
  }
  THTensor *token = TH_askHost(s, (Host){TH_NEED_BACKWARD, a->call}, NULL, 1, grad->out);
  for (int i = 0; i < c->inputCount; i++)
    if (grad->wanted[i])
      grad->in[i] = TH_askHost(s, (Host){TH_NEED_GRADIENT, a->call, i}, c->in[i], 1, &token);
}

const THOp TH_hostOp = {"host", &HostType, TH_OP_EFFECT, .shape = hostShape, .derive = hostDerive};
TH_REGISTER(TH_hostOp, TH_VARIADIC);

bool TH_startsGradient(const THCall *c) {
  if (TH_isSource(c)) return ((const Source *)c->attrs)->tracked;
  return c->op == &TH_trackOp || (c->op == &TH_hostOp && ((const Host *)c->attrs)->tracked);
}

bool TH_variesByRun(const THCall *c) {
  const Source *a = c->attrs;
  if (c->op == &TH_stateOp) return a->tracked || a->written || a->exposed;
  return c->op == &TH_inputOp || c->op == &TH_trackOp || c->op->flags & TH_OP_PLACES;
}
