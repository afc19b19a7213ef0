/* A recurrent layer is one op for a whole sequence. Each step is a product and one kernel for the
 * cell, and the weight's gradient is one product over all the steps. */
#include "TH/recurrent.h"

#include <stdlib.h>

#include "TH/construct.h"
#include "TH/convolution.h"
#include "TH/matmul.h"
#include "core/scope.h"
#include "engine/lower.h"
#include "ops/linear.h"

TH_ATTRS(Recurrence, bool reverse;);

enum { DRIVE, FIRST_H, WEIGHT, BIAS, FIRST_C, PROJECTION };
enum { H, INNER, GATES }; /* the results, for every step: see THCell */

static THCellKind kindOf(const THTensor *firstC) { return firstC ? TH_LSTM : TH_GRU; }

/* The time of the step that is taken after `turns` others. */
static int64_t timeOf(int64_t turns, int64_t length, bool reverse) {
  return reverse ? length - 1 - turns : turns;
}

/* ---- From simple ops. The arithmetic is in float, and so is c, which sums many terms. ---- */

static THTensor *gateOf(THScope *s, THTensor *sums, int gates, int i) {
  return sums ? TH_narrow(s, sums, 1, i * (sums->size[1] / gates), sums->size[1] / gates) : NULL;
}

static THTensor *lstmStep(THScope *s, THTensor *const *in, THTensor *drive, THTensor *h,
                          THTensor **c) {
  THTensor *sums =
      TH_add(s, TH_widened(s, drive), TH_widened(s, TH_linear(s, h, in[WEIGHT], in[BIAS])));
  THTensor *kept = TH_mul(s, TH_sigmoid(s, gateOf(s, sums, 4, 1)), TH_widened(s, *c));
  *c = TH_addcmul(s, kept, TH_sigmoid(s, gateOf(s, sums, 4, 0)), TH_tanh(s, gateOf(s, sums, 4, 2)),
                  1);
  h = TH_cast(s, TH_mul(s, TH_sigmoid(s, gateOf(s, sums, 4, 3)), TH_tanh(s, *c)), in[DRIVE]->dtype);
  return in[PROJECTION] ? TH_linear(s, h, in[PROJECTION], NULL) : h;
}

static THTensor *gruStep(THScope *s, THTensor *const *in, THTensor *drive, THTensor *h) {
  THTensor *outer = TH_widened(s, drive),
           *inner = TH_widened(s, TH_linear(s, h, in[WEIGHT], in[BIAS]));
  THTensor *recall = TH_sigmoid(s, TH_add(s, gateOf(s, outer, 3, 0), gateOf(s, inner, 3, 0)));
  THTensor *keep = TH_sigmoid(s, TH_add(s, gateOf(s, outer, 3, 1), gateOf(s, inner, 3, 1)));
  THTensor *fresh =
      TH_tanh(s, TH_addcmul(s, gateOf(s, outer, 3, 2), recall, gateOf(s, inner, 3, 2), 1));
  THTensor *state = TH_addcmul(s, fresh, keep, TH_sub(s, TH_widened(s, h), fresh), 1);
  /* As in PyTorch, an autocast narrows a state of floats only on a device. */
  return state && (h->dtype == drive->dtype || h->device != TH_CPU)
             ? TH_cast(s, state, drive->dtype)
             : state;
}

/* Returns h at every step. For an LSTM, *cells gets c likewise. */
static THTensor *stepwise(THScope *s, THTensor *const *in, bool reverse, THTensor **cells) {
  int64_t length = in[DRIVE]->size[0];
  THTensor **states = TH_calloc(2 * length, sizeof(THTensor *)), *h = in[FIRST_H], *c = in[FIRST_C];
  for (int64_t turn = 0; turn < length && !TH_failed(); turn++) {
    int64_t t = timeOf(turn, length, reverse);
    THTensor *drive = TH_select(s, in[DRIVE], 0, t);
    h = in[FIRST_C] ? lstmStep(s, in, drive, h, &c) : gruStep(s, in, drive, h);
    states[t] = TH_unsqueeze(s, h, 0);
    if (in[FIRST_C]) states[length + t] = TH_unsqueeze(s, c, 0);
  }
  THTensor *all = TH_cat(s, (int)length, states, 0);
  if (in[FIRST_C] && states) *cells = TH_cat(s, (int)length, states + length, 0);
  free(states);
  return all;
}

static THTensor *lowerRecurrence(THScope *s, THCall *c) {
  THTensor *in[PROJECTION + 1] = {NULL};
  memcpy(in, c->in, PROJECTION * sizeof(THTensor *));
  return stepwise(s, in, ((const Recurrence *)c->attrs)->reverse, &c->out[INNER]);
}

/* ---- The kernels ---- */

static THTensor stepOf(const THTensor *x, int64_t t) {
  return (THTensor){x->storage,
                    x->offset + t * x->size[1] * x->size[2],
                    x->dtype,
                    x->device,
                    .dim = 2,
                    .size = {x->size[1], x->size[2]},
                    .stride = {x->size[2], 1}};
}

/* The weight of a product that is taken many times, packed if the back end can do that. */
typedef struct Factor {
  THTensor weight;
  THWorkspace packed;
} Factor;

static const THConvolution PLAIN = {.groups = 1};

static void prepareFactor(Factor *f, const THTensor *weight, bool transposed, int64_t uses) {
  enum { LEAST_USES = 4 };
  const THKernels *kernels = TH_kernels(weight);
  f->weight = *weight;
  f->packed.tensor.storage = NULL;
  for (int d = 0; transposed && d < 2; d++)
    f->weight.size[d] = weight->size[1 - d], f->weight.stride[d] = weight->stride[1 - d];
  THTensor flat = {.device = weight->device};
  int64_t size =
      uses >= LEAST_USES && kernels->packedSize ? kernels->packedSize(&f->weight.shape, &PLAIN) : 0;
  if (size > 0 && TH_declare(&flat, weight->dtype, TH_SHAPE(size)) &&
      TH_takeWorkspace(&f->packed, &flat, flat.dtype))
    kernels->packWeight(&f->packed.tensor, &f->weight, &PLAIN);
}

/* With fewer rows a packed product would leave most of each tile idle. */
static int64_t packedUses(const THTensor *sequence) {
  return sequence->size[1] >= 3 ? sequence->size[0] : 0;
}

static bool multiply(const THTensor *out, const THTensor *x, const Factor *f,
                     const THTensor *bias) {
  if (!f->packed.tensor.storage) return TH_multiplyRows(out, x, &f->weight, bias);
  THEpilogue epilogue = {bias, NULL, {TH_NO_ROW}};
  return TH_kernels(x)->packedConvolution(out, x, &f->packed.tensor, &f->weight.shape, &PLAIN,
                                          &epilogue);
}

/* A tensor that stands for x's device, and for the type in which x is computed. */
static THTensor computedLike(const THTensor *x) {
  return (THTensor){.dtype = TH_computedType(x->dtype), .device = x->device};
}

/* Checks the tensors that both ops take, beside a sequence of gates, and declares one of states. */
static bool declareStates(THTensor *states, const THTensor *gates, const THTensor *h,
                          const THTensor *weight, const THTensor *c) {
  int64_t count = c ? 4 : 3;
  if (gates->dim != 3 || gates->size[0] == 0 || gates->size[0] > INT32_MAX ||
      gates->size[2] % count != 0)
    return TH_fail("%s is no sequence of batches of %" PRId64 " gates", TH_describe(gates), count);
  int64_t batch = gates->size[1], units = gates->size[2] / count;
  THTensor wide = computedLike(h);
  return TH_checkFloating(gates) && TH_checkBeside(h, gates) &&
         TH_checkOperand(h, "state", h, TH_SHAPE(batch, units)) &&
         TH_checkOperand(&wide, "state", c, TH_SHAPE(batch, units)) &&
         TH_checkOperand(h, "weight", weight, TH_SHAPE(count * units, units)) &&
         TH_declare(states, h->dtype, TH_SHAPE(gates->size[0], batch, units));
}

static bool recurrenceShape(const THCall *c) {
  const THTensor *drive = c->in[DRIVE];
  THDtype wide = TH_computedType(drive->dtype);
  return TH_checkSameType(drive, c->in[FIRST_H]) &&
         declareStates(c->out[H], drive, c->in[FIRST_H], c->in[WEIGHT], c->in[FIRST_C]) &&
         TH_checkOperand(drive, "bias", c->in[BIAS], TH_SHAPE(drive->size[2])) &&
         TH_declare(c->out[INNER], wide, &c->out[H]->shape) &&
         TH_declare(c->out[GATES], wide, &drive->shape);
}

static bool recurrenceRun(const THCall *c) {
  const THTensor *firstC = c->in[FIRST_C];
  int64_t length = c->in[DRIVE]->size[0];
  THTensor lastH = *c->in[FIRST_H], before = firstC ? *firstC : lastH;
  Factor factor;
  prepareFactor(&factor, c->in[WEIGHT], false, packedUses(c->in[DRIVE]));
  THWorkspace room = {0};
  THTensor oneDrive = stepOf(c->in[DRIVE], 0);
  const THTensor *narrowSums =
      TH_isNarrow(lastH.dtype) ? TH_takeWorkspace(&room, &oneDrive, lastH.dtype) : NULL;
  for (int64_t turn = 0; turn < length && !TH_failed(); turn++) {
    int64_t t = timeOf(turn, length, ((const Recurrence *)c->attrs)->reverse);
    THTensor drive = stepOf(c->in[DRIVE], t), h = stepOf(c->out[H], t);
    THTensor inner = stepOf(c->out[INNER], t), gates = stepOf(c->out[GATES], t);
    const THTensor *sums = narrowSums ? narrowSums : &gates;
    if (multiply(sums, &lastH, &factor, c->in[BIAS]))
      TH_kernels(&h)->cell(&(THCell){kindOf(firstC), &gates, &inner, &before, &drive, &h, sums});
    lastH = h, before = firstC ? inner : h;
  }
  TH_giveBack(&room);
  TH_giveBack(&factor.packed);
  return !TH_failed();
}

static double recurrenceFlops(const THCall *c) {
  return 2.0 * (double)TH_count(c->in[0]) * (double)c->in[WEIGHT]->size[1];
}

/* The gradient op has the gates in the place of the drive, and the gradient of h in the bias's. It
 * gives those of THCellGrad, the last two as they are before the first step. */
enum { GRAD_H = BIAS, GRAD_C = PROJECTION, STATES, INNERS, GRAD_INPUTS };
enum { GRAD_SUMS, GRAD_DRIVE, LATER, CARRY };

static bool gradShape(const THCall *c) {
  const THTensor *gates = c->in[0], *h = c->in[FIRST_H];
  THTensor states = {.device = gates->device};
  if (!declareStates(&states, gates, h, c->in[WEIGHT], c->in[FIRST_C])) return false;
  if (TH_isNarrow(gates->dtype) || !TH_kernels(h)->cellGrad || TH_count(gates) == 0 ||
      !c->in[GRAD_C] != !c->in[FIRST_C])
    return TH_fail("no such call has a kernel");
  const int sequences[] = {GRAD_H, GRAD_C, STATES, INNERS};
  for (int i = 0; i < 4; i++) {
    const THTensor *x = c->in[sequences[i]];
    bool isH = sequences[i] == GRAD_H || sequences[i] == STATES;
    if (!TH_checkOperand(isH ? h : gates, "sequence", x, &states.shape)) return false;
    if (x && !TH_isContiguous(x)) return TH_fail("%s must be contiguous", TH_describe(x));
  }
  return TH_declare(c->out[GRAD_SUMS], h->dtype, &gates->shape) &&
         TH_declare(c->out[GRAD_DRIVE], h->dtype, c->in[FIRST_C] ? TH_SHAPE(0) : &gates->shape) &&
         TH_declare(c->out[LATER], h->dtype, &h->shape) &&
         TH_declare(c->out[CARRY], gates->dtype, &h->shape);
}

static bool gradRun(const THCall *c) {
  const bool reverse = ((const Recurrence *)c->attrs)->reverse, isLstm = c->in[FIRST_C];
  const THTensor *first = c->in[isLstm ? FIRST_C : FIRST_H],
                 *carried = c->in[isLstm ? INNERS : STATES];
  const THKernels *kernels = TH_kernels(c->in[FIRST_H]);
  int64_t length = c->in[0]->size[0];
  Factor factor;
  prepareFactor(&factor, c->in[WEIGHT], true, packedUses(c->in[0]));
  kernels->fill(c->out[LATER], 0);
  TH_kernels(c->out[CARRY])->fill(c->out[CARRY], 0);
  for (int64_t turn = length - 1; turn >= 0 && !TH_failed(); turn--) {
    int64_t t = timeOf(turn, length, reverse);
    THTensor before = turn > 0 ? stepOf(carried, timeOf(turn - 1, length, reverse)) : *first;
    THTensor gates = stepOf(c->in[0], t), inner = stepOf(c->in[INNERS], t);
    THTensor h = stepOf(c->in[GRAD_H], t), sums = stepOf(c->out[GRAD_SUMS], t);
    THTensor own = stepOf(isLstm ? c->in[GRAD_C] : c->out[GRAD_DRIVE], t);
    THCellGrad grad = {&h,    c->out[LATER],       isLstm ? &own : NULL, c->out[CARRY],
                       &sums, isLstm ? NULL : &own};
    if (kernels->cellGrad(&grad, &(THCell){kindOf(c->in[FIRST_C]), &gates, &inner, &before}))
      multiply(c->out[LATER], &sums, &factor, NULL);
  }
  TH_giveBack(&factor.packed);
  return !TH_failed();
}

enum { LAID_OUT = TH_IN(DRIVE) | TH_IN(FIRST_H) | TH_IN(FIRST_C) };

/* It is never recorded. */
static const THOp gradOp = {"recurrenceGrad",
                            &RecurrenceType,
                            .extraOutputs = 3,
                            .optional = TH_IN(FIRST_C) | TH_IN(GRAD_C),
                            .kernel = TH_KERNEL(cellGrad),
                            .contiguous = LAID_OUT | TH_IN(GRAD_H) | TH_IN(GRAD_C),
                            .shape = gradShape,
                            .run = gradRun,
                            .flops = recurrenceFlops};
TH_REGISTER(gradOp, GRAD_INPUTS);

static THTensor *rowsOf(THScope *s, THTensor *sequence, int64_t first, int64_t count) {
  if (TH_failed()) return NULL;
  return TH_reshape(s, TH_narrow(s, sequence, 0, first, count),
                    TH_SHAPE(count * sequence->size[1], sequence->size[2]));
}

/* Each step's sums took the h of the step before. */
static THTensor *weightGradient(THScope *s, const THCall *c, THTensor *sums) {
  bool reverse = ((const Recurrence *)c->attrs)->reverse;
  int64_t length = sums->size[0];
  THTensor *first = TH_mm(s, TH_transpose(s, rowsOf(s, sums, timeOf(0, length, reverse), 1), 0, 1),
                          c->in[FIRST_H]);
  if (length == 1) return first;
  return TH_gemm(s, TH_transpose(s, rowsOf(s, sums, !reverse, length - 1), 0, 1),
                 rowsOf(s, c->out[H], reverse, length - 1), first, 1, 1);
}

static void recurrenceDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (TH_isRecording(s)) {
    TH_deriveLowered(s, c, grad);
    return;
  }
  THTensor *seeds[2] = {NULL};
  for (int i = H; i <= (c->in[FIRST_C] ? INNER : H); i++)
    seeds[i] =
        grad->out[i] ? TH_contiguous(s, grad->out[i]) : TH_zeros(s, c->out[i], &c->out[i]->shape);
  THCall call = TH_CALL(&gradOp, c->attrs, c->out[GATES], c->in[FIRST_H], c->in[WEIGHT], seeds[H],
                        c->in[FIRST_C], seeds[INNER], c->out[H], c->out[INNER]);
  if (!TH_applyCall(s, &call)) return;
  THTensor *sums = call.out[GRAD_SUMS];
  grad->in[DRIVE] = c->in[FIRST_C] ? sums : call.out[GRAD_DRIVE];
  grad->in[FIRST_H] =
      c->in[FIRST_C] ? call.out[LATER] : TH_add(s, TH_widened(s, call.out[LATER]), call.out[CARRY]);
  grad->in[FIRST_C] = call.out[CARRY];
  grad->in[BIAS] = sums;
  if (grad->wanted[WEIGHT]) grad->in[WEIGHT] = weightGradient(s, c, sums);
}

static bool lacksCell(const THCall *c, unsigned wanted) {
  return (void)wanted, !TH_kernels(c->in[DRIVE])->cell;
}

enum { READ = LAID_OUT | TH_IN(WEIGHT) | TH_IN(BIAS) | TH_OUT(H) | TH_OUT(INNER) | TH_OUT(GATES) };

/* An LSTM if it has a first c, and otherwise a GRU. */
static const THOp recurrenceOp = {"recurrence",
                                  &RecurrenceType,
                                  .extraOutputs = 2,
                                  .extrasTracked = true,
                                  .optional = TH_IN(BIAS) | TH_IN(FIRST_C),
                                  .weights = TH_IN(WEIGHT) | TH_IN(BIAS),
                                  .contiguous = LAID_OUT,
                                  .reads = {READ, READ, READ, READ, READ},
                                  .kernel = TH_KERNEL(cell),
                                  .shape = recurrenceShape,
                                  .run = recurrenceRun,
                                  .flops = recurrenceFlops,
                                  .derive = recurrenceDerive,
                                  .lower = lowerRecurrence,
                                  .declines = lacksCell};
TH_REGISTER(recurrenceOp, FIRST_C + 1);

static THTensor *recur(THScope *s, THTensor **in, bool reverse, THTensor **cells) {
  if (TH_failed()) return NULL;
  if (in[DRIVE]->dim != 3 || in[DRIVE]->size[0] == 0 || in[DRIVE]->size[0] > INT32_MAX)
    return TH_fail("%s: %s is no sequence of batches", recurrenceOp.name, TH_describe(in[DRIVE]));
  bool narrow = TH_isNarrow(in[DRIVE]->dtype);
  if (in[PROJECTION] || (narrow ? !TH_kernels(in[DRIVE])->cell : s->autocast != NULL))
    return stepwise(s, in, reverse, cells);
  if (!TH_autocast(s, TH_ALWAYS_NARROW, recurrenceOp.weights, BIAS + 1, in)) return NULL;
  THAutocast *autocast = TH_setAutocast(s, NULL); /* which would widen all to c's type */
  THCall call = TH_CALL(&recurrenceOp, &(Recurrence){reverse}, TH_contiguous(s, in[DRIVE]),
                        TH_contiguous(s, in[FIRST_H]), in[WEIGHT], in[BIAS],
                        in[FIRST_C] ? TH_contiguous(s, TH_widened(s, in[FIRST_C])) : NULL);
  THTensor *states = TH_applyCall(s, &call);
  TH_setAutocast(s, autocast);
  *cells = call.out[INNER];
  return states;
}

THTensor *TH_lstm(THScope *s, THTensor *drive, THTensor *h, THTensor *c, THTensor *weight,
                  THTensor *bias, THTensor *projection, bool reverse, THTensor **lastC) {
  THTensor *cells = NULL;
  THTensor *states =
      recur(s, (THTensor *[]){drive, h, weight, bias, c, projection}, reverse, &cells);
  *lastC = states ? TH_cast(s, TH_select(s, cells, 0, reverse ? 0 : -1), states->dtype) : NULL;
  return states;
}

THTensor *TH_gru(THScope *s, THTensor *drive, THTensor *h, THTensor *weight, THTensor *bias,
                 bool reverse) {
  return recur(s, (THTensor *[]){drive, h, weight, bias, NULL, NULL}, reverse, &(THTensor *){NULL});
}
