/* Ops that make a tensor or a converted copy of one. Writes to existing tensors are in write.c. */
#include "core/scope.h"
#include "core/tensor.h"
#include "engine/write.h"
#include "ops/fused.h"
#include "ops/known.h"

THTensor *TH_empty(THScope *s, THDtype dtype, THDevice device, const THShape *shape) {
  THTensor *x = TH_failed() ? NULL : TH_newHeader(s, dtype, device);
  return x && TH_declare(x, dtype, shape) && TH_attachNew(x, TH_count(x)) ? x : NULL;
}

static bool fullShape(const THCall *c) {
  const Full *a = c->attrs;
  c->out[0]->device = a->device;
  return TH_declare(c->out[0], a->dtype, &a->shape);
}

static bool fullRun(const THCall *c) {
  TH_kernels(c->out[0])->fill(c->out[0], ((const Full *)c->attrs)->value);
  return true;
}

const THOp TH_fullOp = {"full", &FullType, .optional = TH_IN(0), .shape = fullShape,
                        .run = fullRun};
TH_REGISTER(TH_fullOp, 0);

THTensor *TH_full(THScope *s, THDtype dtype, THDevice device, const THShape *shape, double value) {
  return TH_apply(s, &TH_fullOp, (&(Full){dtype, device, *shape, value}), NULL);
}

THTensor *TH_zeros(THScope *s, const THTensor *like, const THShape *shape) {
  return TH_failed() ? NULL : TH_full(s, like->dtype, like->device, shape, 0);
}

TH_ATTRS(Convert, THDtype dtype;);

static bool convertShape(const THCall *c) {
  return TH_declare(c->out[0], ((const Convert *)c->attrs)->dtype, &c->in[0]->shape);
}

static bool convertRun(const THCall *c) {
  TH_kernels(c->out[0])->copy(c->out[0], c->in[0]);
  return true;
}

static void convertDerive(THScope *s, const THCall *c, THGradients *grad) {
  grad->in[0] = TH_cast(s, grad->out[0], c->in[0]->dtype);
}

/* Terms that cancel would lose their sum if each were rounded to 16 bits, or to an integer. */
static void noteLinear(const THCall *c, THCuts *cuts) {
  THDtype from = c->in[0]->dtype, to = c->out[0]->dtype;
  if (from == to || (TH_isFloating(to) && !TH_isNarrow(to))) cuts->traits = TH_CUT_LINEAR;
}

const THOp TH_copyOp = {"copy",
                        &ConvertType,
                        .overwrites = TH_IN(0),
                        .shape = convertShape,
                        .run = convertRun,
                        .derive = convertDerive,
                        .cuts = {"* > *", .refine = noteLinear}};
TH_REGISTER(TH_copyOp, 1);

THTensor *TH_clone(THScope *s, THTensor *x) {
  return TH_failed() ? NULL : TH_apply(s, &TH_copyOp, &(Convert){x->dtype}, x);
}

THTensor *TH_contiguous(THScope *s, THTensor *x) {
  if (TH_failed()) return NULL;
  return TH_isContiguous(x) ? x : TH_clone(s, x);
}

THTensor *TH_cast(THScope *s, THTensor *x, THDtype dtype) {
  if (TH_failed()) return NULL;
  return x->dtype == dtype ? x : TH_apply(s, &TH_copyOp, &(Convert){dtype}, x);
}

TH_ATTRS(Move, THDevice device;);

static bool moveShape(const THCall *c) {
  THDevice device = ((const Move *)c->attrs)->device;
  if (device < 0 || device >= TH_MAX_DEVICES || !TH_backend(device))
    return TH_fail("there is no device %d", device);
  c->out[0]->device = device;
  return TH_declare(c->out[0], c->in[0]->dtype, &c->in[0]->shape);
}

static bool moveRun(const THCall *c) { return TH_transfer(c->out[0], c->in[0]); }

static void moveDerive(THScope *s, const THCall *c, THGradients *grad) {
  grad->in[0] = TH_toDevice(s, grad->out[0], c->in[0]->device);
}

static const THOp moveOp = {"toDevice",
                            &MoveType,
                            .contiguous = TH_IN(0),
                            .shape = moveShape,
                            .run = moveRun,
                            .derive = moveDerive,
                            .cuts = {"* > *", TH_CUT_LINEAR}};
TH_REGISTER(moveOp, 1);

THTensor *TH_toDevice(THScope *s, THTensor *x, THDevice device) {
  if (TH_failed()) return NULL;
  return x->device == device ? x : TH_apply(s, &moveOp, &(Move){device}, TH_contiguous(s, x));
}

static bool channelsLastShape(const THCall *c) {
  if (c->in[0]->dim < 2) return TH_fail("%s has no channels", TH_describe(c->in[0]));
  return TH_declareChannelsLast(c->out[0], ((const Convert *)c->attrs)->dtype, &c->in[0]->shape);
}

/* Whoever gave a contiguous tensor may view its gradient. */
static void channelsLastDerive(THScope *s, const THCall *c, THGradients *grad) {
  convertDerive(s, c, grad);
  if (TH_isContiguous(c->in[0])) grad->in[0] = TH_contiguous(s, grad->in[0]);
}

const THOp TH_channelsLastOp = {"channelsLast",
                                &ConvertType,
                                .shape = channelsLastShape,
                                .run = convertRun,
                                .derive = channelsLastDerive,
                                .cuts = {"* > *", .refine = noteLinear}};
TH_REGISTER(TH_channelsLastOp, 1);

THTensor *TH_channelsLast(THScope *s, THTensor *x, THDtype dtype) {
  if (TH_failed()) return NULL;
  THTensor model;
  bool ready = x->dtype == dtype && x->dim >= 2 &&
               TH_declareChannelsLast(&model, dtype, &x->shape) && TH_sameLayout(x, &model);
  return ready ? x : TH_apply(s, &TH_channelsLastOp, &(Convert){dtype}, x);
}
