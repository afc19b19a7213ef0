/* Makes an op and a function of each row of TH/pointwise.def. */
#include <math.h>

#include "core/profile.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "engine/defer.h"
#include "engine/op.h"
#include "engine/write.h"
#include "ops/fused.h"
#include "ops/integers.h"
#include "ops/values.h"

TH_ATTRS(Pointwise, double a, b; bool contiguous;);

enum { OPERANDS = 3 };

/* A call on a small tensor is mostly these checks, so the usual path is kept in one piece. */
#define HOT inline __attribute__((always_inline))
#define RARE __attribute__((noinline))

typedef enum Kind { ANY, FLOATING, INTEGER, QUOTIENT, TEST } Kind;

typedef struct Signature {
  int tensors; /* how many operands, the mask included */
  bool masked; /* whether the last is a mask */
} Signature;

typedef struct Row {
  THOp op;
  Kind kind;
  Signature signature;
  /* The gradient of one operand, or NULL for zero. */
  THTensor *(*gradient)(THScope *s, const THCall *c, THTensor *g, int operand);
} Row;

static const Row rows[TH_ROW_COUNT];

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that no row has more than OPERANDS tensors. */

/* ---- Checks ---- */

static bool checkPresent(const Row *row, THTensor *const *in) {
  for (int i = 0; i < OPERANDS; i++)
    if (!in[i] != (i >= row->signature.tensors))
      return TH_fail("it takes %d tensors", row->signature.tensors);
  return true;
}

static HOT bool checkTypes(const Row *row, THTensor *const *in) {
  const THTensor *x = in[0];
  int values = row->signature.tensors - row->signature.masked;
  for (int i = 1; i < values; i++)
    if (!TH_checkSameType(x, in[i])) return false;
  if (row->signature.masked && in[values]->dtype != TH_BYTE)
    return TH_fail("a mask must be a torch.ByteTensor, not %s", TH_describe(in[values]));
  return row->kind != (TH_isFloating(x->dtype) ? INTEGER : FLOATING) ||
         TH_fail("not defined for %s", TH_describeType(x));
}

/* Checks a call on integers. A comparison may become another row, with another number. */
static RARE bool prepareIntegers(THRow *number, THTensor *const *in, double *a, double b) {
  const Row *row = &rows[*number];
  int last = row->signature.tensors - 1;
  if (row->kind == TEST) {
    if (last == 0) TH_compareWithWhole(number, a);
    return true;
  }
  if (!TH_checkWholeResults(*number, in, *a, b)) return false;
  if (row->kind != QUOTIENT) return true;
  return last > 0 ? TH_checkDivisors(in[last]) : *a != 0 || TH_fail("integer division by zero");
}

/* A number is compared as an element would hold it, so that x:fill(0.1):eq(0.1) is true. */
static HOT bool prepareNumbers(THRow *row, THTensor *const *in, double *a, double b) {
  THDtype dtype = in[0]->dtype;
  if (!TH_isFloating(dtype)) return prepareIntegers(row, in, a, b);
  if (TH_isNarrow(dtype) && rows[*row].kind == TEST && fabs(*a) <= TH_traitsOf(dtype)->largest)
    *a = TH_rounded(dtype, *a);
  return true;
}

static THDtype resultType(const Row *row, const THTensor *x) {
  return row->kind == TEST ? TH_BYTE : x->dtype;
}

/* ---- The op that all rows share ---- */

static bool pointwiseShape(const THCall *c) {
  const Row *row = (const Row *)c->op;
  if (!checkPresent(row, c->in) || !checkTypes(row, c->in)) return false;
  THShape shape = c->in[0]->shape;
  for (int i = 1; i < row->signature.tensors; i++)
    if (!TH_broadcast(&shape, &c->in[i]->shape))
      return TH_fail("sizes %s and %s do not broadcast", TH_describeShape(&shape),
                     TH_describeShape(&c->in[i]->shape));
  THDtype dtype = resultType(row, c->in[0]);
  bool contiguous = ((const Pointwise *)c->attrs)->contiguous;
  for (int i = 0; i < row->signature.tensors && !contiguous; i++)
    if (TH_sameShape(&shape, &c->in[i]->shape) && TH_isDense(c->in[i]))
      return TH_declareLike(c->out[0], dtype, &shape, c->in[i]);
  return TH_declare(c->out[0], dtype, &shape);
}

static bool pointwiseRun(const THCall *c) {
  THRow row = (THRow)((const Row *)c->op - rows);
  Pointwise attrs = *(const Pointwise *)c->attrs;
  if (!prepareNumbers(&row, c->in, &attrs.a, attrs.b)) return false;
  TH_kernels(c->in[0])->pointwise(row, c->out[0], c->in, attrs.a, attrs.b);
  return true;
}

/* Whether an operand's gradient passes through a power or a quotient, which half may not hold where
 * it holds the gradient, or through a difference of near numbers. */
static bool isDelicate(const THCall *c, int operand) {
  switch ((THRow)((const Row *)c->op - rows)) {
    case TH_ROW_div:
    case TH_ROW_divOrZero:
    case TH_ROW_fmod:
    case TH_ROW_remainder: return operand == 1;
    case TH_ROW_addcdiv: return operand == 2;
    case TH_ROW_powScalar: return ((const Pointwise *)c->attrs)->a != 2;
    case TH_ROW_scalarDiv:
    case TH_ROW_rsqrt:
    case TH_ROW_pow:
    case TH_ROW_tan:
    case TH_ROW_asin:
    case TH_ROW_acos:
    case TH_ROW_atan:
    case TH_ROW_atan2:
    case TH_ROW_softsign: return true;
    default: return false;
  }
}

/* The engine rounds it to the operand's type. */
static RARE THTensor *gradientInFloat(THScope *s, const THCall *c, THTensor *g, int operand) {
  unsigned reads = c->op->reads[operand];
  THTensor *in[OPERANDS];
  THCall wide = *c;
  wide.in = in;
  for (int i = 0; i < OPERANDS; i++) in[i] = reads & TH_IN(i) ? TH_widened(s, c->in[i]) : c->in[i];
  if (reads & TH_OUT(0)) wide.out[0] = TH_widened(s, c->out[0]);
  return ((const Row *)c->op)->gradient(s, &wide, TH_widened(s, g), operand);
}

static void pointwiseDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *g = grad->out[0];
  for (int i = 0; i < OPERANDS; i++)
    if (grad->wanted[i])
      grad->in[i] = TH_isNarrow(g->dtype) && isDelicate(c, i)
                        ? gradientInFloat(s, c, g, i)
                        : ((const Row *)c->op)->gradient(s, c, g, i);
}

/* An infinite factor would make NaNs of the terms that are zero. */
static void noteLinear(const THCall *c, THCuts *cuts) {
  const Pointwise *numbers = c->attrs;
  bool isLinear = false;
  switch ((THRow)((const Row *)c->op - rows)) {
    case TH_ROW_add:
    case TH_ROW_sub:
    case TH_ROW_neg:
    case TH_ROW_mulScalar:
    case TH_ROW_addScaled:
    case TH_ROW_combine: isLinear = isfinite(numbers->a) && isfinite(numbers->b); break;
    case TH_ROW_divScalar: isLinear = isnormal(numbers->a) && TH_isFloating(c->in[0]->dtype); break;
    default: break;
  }
  if (isLinear) cuts->traits = TH_CUT_LINEAR;
}

/* ---- The rows ---- */

/* For each signature: its operands, and how a function passes its arguments on. */
#define SIGNATURE_X \
  { 1, false }
#define SIGNATURE_X_A \
  { 1, false }
#define SIGNATURE_X_AB \
  { 1, false }
#define SIGNATURE_XY \
  { 2, false }
#define SIGNATURE_XY_A \
  { 2, false }
#define SIGNATURE_XY_AB \
  { 2, false }
#define SIGNATURE_XYZ \
  { 3, false }
#define SIGNATURE_XYZ_A \
  { 3, false }
#define SIGNATURE_XM_A \
  { 2, true }
#define SIGNATURE_XYM \
  { 3, true }
#define PASS_X x, NULL, NULL, 0, 0
#define PASS_X_A x, NULL, NULL, a, 0
#define PASS_X_AB x, NULL, NULL, a, b
#define PASS_XY x, y, NULL, 0, 0
#define PASS_XY_A x, y, NULL, a, 0
#define PASS_XY_AB x, y, NULL, a, b
#define PASS_XYZ x, y, z, 0, 0
#define PASS_XYZ_A x, y, z, a, 0
#define PASS_XM_A x, m, NULL, a, 0
#define PASS_XYM x, y, m, 0, 0

#define FIRST(a, ...) a
#define SECOND(a, b, ...) b
#define THIRD(a, b, c, ...) c
#define UNUSED __attribute__((unused))

#define D(reads, ops) (ops)
#define CONSTANT NULL
#define FLAT TH_zeros(s, g, &g->shape)
#define TH_ROW(name, signature, kind, expression, ...)                                             \
  static THTensor *name##Gradient(UNUSED THScope *s, const THCall *c, UNUSED THTensor *g, int i) { \
    UNUSED THTensor *x = c->in[0], *y = c->in[1], *z = c->in[2], *out = c->out[0];                 \
    UNUSED double a = ((const Pointwise *)c->attrs)->a, b = ((const Pointwise *)c->attrs)->b;      \
    if (i == 0) return FIRST(__VA_ARGS__, NULL);                                                   \
    if (i == 1) return SECOND(__VA_ARGS__, NULL, NULL);                                            \
    return THIRD(__VA_ARGS__, NULL, NULL, NULL);                                                   \
  }
#include "TH/pointwise.def"
#undef D
#undef CONSTANT
#undef FLAT

enum { X = TH_IN(0), Y = TH_IN(1), Z = TH_IN(2), OUT = TH_OUT(0), FLAT = 0, CONSTANT = 1 << 30 };

/* clang-format off */
#define POLICY(row) ((row) == TH_ROW_prelu ? TH_ALWAYS_NARROW :                                    \
  (row) == TH_ROW_exp || (row) == TH_ROW_expm1 || (row) == TH_ROW_log || (row) == TH_ROW_log1p ||  \
  (row) == TH_ROW_pow || (row) == TH_ROW_powScalar || (row) == TH_ROW_scalarPow ||                 \
  (row) == TH_ROW_rsqrt || (row) == TH_ROW_scalarDiv || (row) == TH_ROW_softplus ||                \
  (row) == TH_ROW_tan || (row) == TH_ROW_asin || (row) == TH_ROW_acos ||                           \
  (row) == TH_ROW_log2 ||                                                                          \
  (row) == TH_ROW_sinh || (row) == TH_ROW_cosh || (row) == TH_ROW_square ? TH_FLOAT_ON_GPU : 0)
/* clang-format on */

#define D(reads, ops) (reads)
#define TH_ROW(name, signature, kind, expression, ...)                             \
  {{#name, &PointwiseType, FIRST(__VA_ARGS__, 0) == CONSTANT ? TH_OP_CONSTANT : 0, \
    .autocast = POLICY(TH_ROW_##name), .optional = Y | Z, .overwrites = X | Y | Z, \
    .reads = {__VA_ARGS__}, .shape = pointwiseShape, .run = pointwiseRun,          \
    .derive = pointwiseDerive, .cuts = {"* > *", .refine = noteLinear}},           \
   kind,                                                                           \
   SIGNATURE_##signature,                                                          \
   name##Gradient},
static const Row rows[TH_ROW_COUNT] = {
#include "TH/pointwise.def"
};
TH_REGISTER_EACH(rows, OPERANDS);

/* In a capture, a scalar of doubles stands for what eager code has as a number, such as a count,
 * and so goes with any type. A comparison is exact, so there the other side is converted. A
 * result's type is settled before the number is known, so beside integers each run checks that it
 * is whole. Beside a narrow tensor it keeps a float's digits: the operands are widened, and this
 * gives the type for the result, which is otherwise -1. */
__attribute__((cold)) static RARE THDtype convertNumbers(THScope *s, const Row *row,
                                                         THTensor **in) {
  if (TH_captureStart == 0) return -1;
  THDtype narrow = -1;
  int values = row->signature.tensors - row->signature.masked, other = -1;
  for (int i = 0; i < values; i++) {
    if (!in[i] || (in[i]->dtype == TH_DOUBLE && in[i]->dim > 0)) return -1;
    if (in[i]->dtype != TH_DOUBLE) other = i;
  }
  for (int i = 0; i < values && other >= 0; i++) {
    if (!in[i] || !in[other] || in[i]->dtype != TH_DOUBLE) continue;
    THDtype dtype = in[other]->dtype;
    if (row->kind == TEST) {
      in[other] = TH_cast(s, in[other], TH_DOUBLE);
    } else if (TH_isFloating(dtype) || TH_checkWholeNumbers(s, in[i])) {
      in[i] = TH_cast(s, in[i], TH_computedType(dtype));
      if (TH_isNarrow(dtype)) narrow = dtype;
    }
  }
  for (int i = 0; i < values && narrow >= 0; i++) in[i] = TH_widened(s, in[i]);
  return narrow;
}

static THTensor *apply(THScope *s, THRow row, THTensor *x, THTensor *y, THTensor *z, double a,
                       double b) {
  THTensor *in[OPERANDS] = {x, y, z};
  THDtype narrow = s->recorder ? convertNumbers(s, &rows[row], in) : -1;
  THTensor *result = TH_apply(s, &rows[row].op, (&(Pointwise){a, b, false}), in[0], in[1], in[2]);
  return narrow < 0 ? result : TH_cast(s, result, narrow);
}

#define TH_ROW(name, signature, ...)                      \
  THTensor *TH_##name(THScope *s, TH_TAKES_##signature) { \
    return apply(s, TH_ROW_##name, PASS_##signature);     \
  }
#include "TH/pointwise.def"

THTensor *TH_applyRow(THScope *s, THRow row, THTensor *const in[3], double a, double b) {
  return apply(s, row, in[0], in[1], in[2], a, b);
}

int TH_floatingOperands(THRow row) {
  if (row < 0 || row >= TH_ROW_COUNT) return 0;
  bool other = rows[row].kind == INTEGER || rows[row].kind == TEST || rows[row].signature.masked;
  return other ? 0 : rows[row].signature.tensors;
}

THActivation TH_rowOf(const THOp *op, const void *attrs) {
  if (op->run != pointwiseRun) return (THActivation){TH_NO_ROW};
  const Pointwise *numbers = attrs;
  return (THActivation){(THRow)((const Row *)op - rows), numbers->a, numbers->b};
}

/* ---- Torch7's rules ---- */

/* Fits the operands to the first of the largest, which it returns. */
static HOT const THTensor *pair(THScope *s, const Row *row, THTensor **in) {
  if (TH_failed()) return NULL;
  if (!checkPresent(row, in)) return TH_failedIn(row->op.name);
  const THTensor *largest = in[0];
  bool alike = true;
  for (int i = 1; i < row->signature.tensors; i++)
    alike &= TH_sameShape(&in[0]->shape, &in[i]->shape);
  if (alike) return largest;
  for (int i = 1; i < row->signature.tensors; i++)
    if (TH_count(in[i]) > TH_count(largest)) largest = in[i];
  for (int i = 0; i < row->signature.tensors; i++) in[i] = TH_pairWith(s, in[i], largest);
  return TH_failed() ? TH_failedIn(row->op.name) : largest;
}

/* If the row's numbers call for fractions, converts its integer operands to `dtype`, which has to
 * hold them. */
__attribute__((cold)) static RARE bool admitFractions(THScope *s, THRow number, THTensor **in,
                                                      double a, double b, THDtype dtype) {
  const Row *row = &rows[number];
  if (row->kind == INTEGER || row->kind == TEST || !TH_needsFractions(number, a, b)) return true;
  if (!TH_checkSameType(in[0], in[1]) || !TH_checkSameType(in[0], in[2]) ||
      (!TH_isFloating(dtype) && !TH_checkWholeResults(number, in, a, b)))
    return TH_failedIn(row->op.name);
  for (int i = 0; i < row->signature.tensors; i++) in[i] = TH_cast(s, in[i], dtype);
  return !TH_failed();
}

THTensor *TH_paired(THScope *s, THRow row, THTensor *x, THTensor *y, THTensor *z, double a,
                    double b) {
  THTensor *in[OPERANDS] = {x, y, z};
  THDtype narrow = s->recorder ? convertNumbers(s, &rows[row], in) : -1;
  if (!pair(s, &rows[row], in)) return NULL;
  if (!TH_isFloating(in[0]->dtype) && !admitFractions(s, row, in, a, b, s->fractions)) return NULL;
  THTensor *result = TH_apply(s, &rows[row].op, (&(Pointwise){a, b, true}), in[0], in[1], in[2]);
  return narrow < 0 ? result : TH_cast(s, result, narrow);
}

/* Whether the kernel can be given `result` as it is: the call is not one for the tape, and nothing
 * has to be converted or resized. */
static bool isDirect(const THScope *s, const Row *row, const THTensor *result, THTensor *const *in,
                     const THTensor *largest) {
  for (int i = 0; i < row->signature.tensors; i++)
    if (TH_isTracked(s, in[i]) || TH_globalOf(in[i]) || in[i]->device != result->device ||
        (s->autocast && in[i]->dtype != in[0]->dtype && TH_isFloating(in[i]->dtype)))
      return false;
  return !TH_isTracked(s, result) && !TH_globalOf(result) &&
         result->dtype == resultType(row, in[0]) && TH_sameShape(&result->shape, &largest->shape);
}

static bool runInto(THScope *s, const Row *row, THTensor *result, THTensor **in, double a,
                    double b) {
  if (!checkTypes(row, in)) return false;
  bool isSum = row == &rows[TH_ROW_add] || (row == &rows[TH_ROW_addScaled] && a == 1);
  if (s->deferred && isSum && in[0] == result && TH_addDeferred(s, result, in[1]))
    return !TH_failed();
  for (int i = 0; i < row->signature.tensors; i++)
    if (in[i] != result && !(in[i] = TH_separate(s, in[i], result))) return false;
  THRow number = (THRow)(row - rows);
  if (!prepareNumbers(&number, in, &a, b)) return false;
  if (!TH_beginWrite(s, result)) return false;
  if (TH_count(result) > 0)
    TH_TIMED(row->op.name, result, TH_kernels(in[0])->pointwise(number, result, in, a, b));
  return true;
}

/* Whether a row adds to its first operand a term made of its other tensors. */
static bool addsTerm(THRow row) {
  return row == TH_ROW_add || row == TH_ROW_sub || row == TH_ROW_addScaled ||
         row == TH_ROW_addcmul || row == TH_ROW_addcdiv;
}

/* Torch7's layers sum a gradient over a batch by adding it to an expanded tensor. */
static RARE bool accumulate(THScope *s, THRow row, THTensor **in, double a) {
  THTensor *total = in[0];
  THTensor *term = TH_paired(s, row, TH_zeros(s, total, &total->shape), in[1], in[2], a, 0);
  if (!term || !TH_readable(term) || !TH_writable(s, total)) return false;
  TH_addRepeating(*total, *term);
  return true;
}

/* In place on a tensor whose elements share memory. Where it is expanded and the other operands do
 * not vary either, all the copies of an element agree on its new value, so it changes once. */
static RARE bool updateRepeating(THScope *s, THRow row, THTensor **in, double a, double b) {
  if (addsTerm(row)) return accumulate(s, row, in, a);
  int count = rows[row].signature.tensors;
  for (int i = 1; i < count; i++)
    if (!(in[i] = TH_expand(s, in[i], &in[0]->shape))) return false;
  for (int d = 0; d < in[0]->dim; d++) {
    bool agree = in[0]->size[d] > 1;
    for (int i = 0; i < count; i++) agree &= in[i]->stride[d] == 0;
    for (int i = 0; agree && i < count; i++)
      if (!(in[i] = TH_narrow(s, in[i], d, 0, 1))) return false;
  }
  /* Programs count the windows that cover each element by adding 1 to an unfolded tensor. */
  if (row == TH_ROW_addScalar && TH_mayRepeat(in[0])) return accumulate(s, row, in, a);
  return runInto(s, &rows[row], in[0], in, a, b);
}

static RARE bool assignPaired(THScope *s, THTensor *result, THRow number, THTensor **in,
                              const THTensor *largest, bool inPlace, double a, double b) {
  const Row *row = &rows[number];
  if (TH_promotedType(s, result->dtype, in[0]->dtype) < 0 && row->kind != TEST)
    return TH_fail("%s: the result must be %s, not %s", row->op.name, TH_describeType(in[0]),
                   TH_describeType(result));
  if (inPlace && !TH_sameShape(&result->shape, &largest->shape))
    return TH_fail("%s: %s cannot grow to %s in place", row->op.name, TH_describe(result),
                   TH_describeShape(&largest->shape));
  bool deferring = s->deferringCall;
  s->deferringCall = true;
  THTensor *value = TH_paired(s, number, in[0], in[1], in[2], a, b);
  s->deferringCall = deferring;
  return TH_assign(s, result, value);
}

bool TH_pairedInto(THScope *s, THTensor *result, THRow number, THTensor *x, THTensor *y,
                   THTensor *z, double a, double b) {
  const Row *row = &rows[number];
  THTensor *in[OPERANDS] = {x, y, z};
  bool widened = s->recorder && convertNumbers(s, row, in) >= 0;
  const THTensor *largest = pair(s, row, in);
  if (!largest) return false;
  if (widened)
    return assignPaired(s, result, number, (THTensor *[]){x, y, z}, largest, result == x, a, b);
  if (!TH_isFloating(in[0]->dtype) && !admitFractions(s, number, in, a, b, result->dtype))
    return false;
  if (!isDirect(s, row, result, in, largest))
    return assignPaired(s, result, number, in, largest, result == x, a, b);
  bool repeats = in[0] == result && TH_mayRepeat(result);
  return (repeats ? updateRepeating(s, number, in, a, b) : runInto(s, row, result, in, a, b)) ||
         TH_failedIn(row->op.name);
}

/* NOLINTEND(clang-analyzer-core.*) */
