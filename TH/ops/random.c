#include <math.h>

#include "core/generator.h"
#include "ops/dropout.h"
#include "ops/known.h"

/* The largest count up to which a type holds every whole number. */
static int64_t largestCount(THDtype dtype) {
  const THDtypeTraits *type = TH_traitsOf(dtype);
  return (int64_t)((UINT64_C(1) << type->digits) - (type->kind != TH_FLOATING));
}

static bool checkNumbers(THDistribution distribution, double a, double b) {
  switch (distribution) {
    case TH_UNIFORM:
      return isfinite(b - a) || TH_fail("the range from %g to %g is not finite", a, b);
    case TH_NORMAL:
    case TH_LOG_NORMAL:
      return b > 0 || TH_fail("the standard deviation must be positive, not %g", b);
    case TH_EXPONENTIAL: return a > 0 || TH_fail("the rate must be positive, not %g", a);
    case TH_BERNOULLI:
      return (a >= 0 && a <= 1) || TH_fail("the probability %g is not between 0 and 1", a);
    case TH_GEOMETRIC:
      return (a > 0 && a < 1) || TH_fail("the probability %g is not strictly between 0 and 1", a);
    case TH_INTEGER: return a <= b || TH_fail("the range from %.0f to %.0f is empty", a, b);
    default: return true;
  }
}

/* The weights of each row of draws, or the probability of each trial. */
static bool checkParameter(THDistribution distribution, const THTensor *out, const THTensor *p) {
  if (!p) return TH_fail("it takes weights");
  bool fits = distribution == TH_BERNOULLI && TH_count(p) == TH_count(out);
  if (distribution >= TH_CATEGORICAL && out->dtype == TH_LONG && TH_count(p) > 0 &&
      p->dim == out->dim)
    fits = p->dim == 1 || (p->dim == 2 && p->size[0] == out->size[0]);
  return (fits && p->dtype == TH_DOUBLE && p->device == out->device) ||
         TH_fail("cannot draw %s from %s", TH_describe(out), TH_describe(p));
}

static const THOp randomOps[TH_CATEGORICAL_DISTINCT + 1], keyOp;

static bool randomShape(const THCall *c) {
  const Random *r = c->attrs;
  THTensor *out = c->out[0];
  out->device = r->device;
  bool named =
      c->op == &keyOp ? r->distribution == TH_INTEGER : c->op == &randomOps[r->distribution];
  if (!TH_checkVariant(named, "distribution")) return false;
  if (!TH_declare(out, r->dtype, &r->shape)) return false;
  if (c->in[0] && !TH_checkSameDevice(out, c->in[0])) return false;
  if (r->distribution < TH_BERNOULLI && !TH_isFloating(r->dtype))
    return TH_fail("not defined for a torch.%sTensor", TH_dtypeName(r->dtype));
  if (r->distribution == TH_PERMUTATION && TH_count(out) > largestCount(r->dtype))
    return TH_fail("a torch.%sTensor cannot count to %" PRId64, TH_dtypeName(r->dtype),
                   TH_count(out));
  if (r->distribution == TH_INTEGER && TH_isNarrow(r->dtype) &&
      fmax(fabs(r->a), fabs(r->b)) > (double)largestCount(r->dtype))
    return TH_fail("a torch.%sTensor holds whole numbers up to %" PRId64 ", not from %.0f to %.0f",
                   TH_dtypeName(r->dtype), largestCount(r->dtype), r->a, r->b);
  return c->in[0] || r->distribution >= TH_CATEGORICAL
             ? checkParameter(r->distribution, out, c->in[0])
             : checkNumbers(r->distribution, r->a, r->b);
}

static bool randomRun(const THCall *c) {
  const Random *r = c->attrs;
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): attributes hold no pointers. */
  THGenerator *generator = TH_readyGenerator((THGenerator *)(intptr_t)r->generator);
  THDraw draw = {generator, r->distribution, r->a, r->b};
  return TH_kernels(c->out[0])->random(c->out[0], &draw, c->in[0]);
}

#define RANDOM_OP(opName, ...)                                                                \
  {                                                                                           \
    .name = opName, .attrs = &RandomType, .flags = TH_OP_RANDOM | TH_OP_CONSTANT __VA_ARGS__, \
    .optional = TH_IN(0), .contiguous = TH_IN(0), .kernel = TH_KERNEL(random),                \
    .shape = randomShape, .run = randomRun                                                    \
  }

/* An op for each distribution, so that errors and graphs name it. */
static const THOp randomOps[TH_CATEGORICAL_DISTINCT + 1] = {
    [TH_UNIFORM] = RANDOM_OP("uniform"),
    [TH_NORMAL] = RANDOM_OP("normal"),
    [TH_LOG_NORMAL] = RANDOM_OP("logNormal"),
    [TH_EXPONENTIAL] = RANDOM_OP("exponential"),
    [TH_CAUCHY] = RANDOM_OP("cauchy"),
    [TH_BERNOULLI] = RANDOM_OP("bernoulli"),
    [TH_GEOMETRIC] = RANDOM_OP("geometric"),
    [TH_INTEGER] = RANDOM_OP("random"),
    [TH_PERMUTATION] = RANDOM_OP("randperm"),
    [TH_CATEGORICAL] = RANDOM_OP("multinomial"),
    [TH_CATEGORICAL_DISTINCT] = RANDOM_OP("multinomialDistinct"),
};
TH_REGISTER_EACH(randomOps, 1);

static const THOp keyOp = RANDOM_OP("randomKey", | TH_OP_AUXILIARY);
TH_REGISTER(keyOp, 1);

THTensor *TH_randomKey(THScope *s, THDevice device) {
  Random r = {0, TH_INTEGER, TH_LONG, device, *TH_SHAPE(2), 0, UINT32_MAX};
  return TH_apply(s, &keyOp, &r, NULL);
}

/* Kernels take their parameter as contiguous doubles. */
static THTensor *applyRandom(THScope *s, const Random *r, THTensor *parameter) {
  if (parameter) parameter = TH_contiguous(s, TH_cast(s, TH_detach(s, parameter), TH_DOUBLE));
  return TH_apply(s, &randomOps[r->distribution], r, parameter);
}

THTensor *TH_random(THScope *s, THGenerator *generator, THDistribution distribution, THDtype dtype,
                    THDevice device, const THShape *shape, double a, double b,
                    THTensor *parameter) {
  if (TH_failed()) return NULL;
  if (distribution < 0 || distribution > TH_PERMUTATION ||
      (parameter && distribution != TH_BERNOULLI))
    return TH_fail("random: distribution %d cannot be drawn this way", distribution);
  if (parameter && TH_count(parameter) != TH_product(shape, 0, shape->dim)) {
    if (!TH_expandsTo(&parameter->shape, shape))
      return TH_fail("bernoulli: the probabilities are %s, which does not fit the size %s",
                     TH_describe(parameter), TH_describeShape(shape));
    parameter = TH_expand(s, parameter, shape);
  }
  Random r = {(intptr_t)generator, distribution, dtype, device, *shape, a, b};
  THTensor *drawn = applyRandom(s, &r, parameter);
  if (distribution != TH_UNIFORM || !TH_isNarrow(dtype)) return drawn;
  /* Rounding often gives b itself, which the interval leaves out. */
  double first = TH_rounded(dtype, a), last = TH_nextToward(dtype, b, first);
  return TH_clamp(s, drawn, fmin(first, last), fmax(first, last));
}

bool TH_fillRandom(THScope *s, THGenerator *generator, THDistribution distribution, THTensor *x,
                   double a, double b, THTensor *parameter) {
  if (TH_failed()) return false;
  /* Every rank draws, though only the first one's numbers count, so that generators keep in step.
   */
  if (!TH_globalOf(x)) TH_deferCall(s);
  THTensor *drawn =
      TH_random(s, generator, distribution, x->dtype, x->device, &x->shape, a, b, parameter);
  if (TH_globalOf(x) && !TH_globalOf(drawn)) drawn = TH_dispatch->sharedLike(s, drawn, x, false);
  return TH_assign(s, x, drawn);
}

double TH_randomNumber(THGenerator *generator, THDistribution distribution, double a, double b) {
  double value = NAN;
  THTensor out = {&(THStorage){.data = &value, .size = 1}, .dtype = TH_DOUBLE};
  if (distribution < 0 || distribution >= TH_PERMUTATION)
    TH_setError(TH_INVALID, "random: distribution %d cannot be drawn this way", distribution);
  else if (!checkNumbers(distribution, a, b))
    TH_blame(randomOps[distribution].name);
  else
    TH_kernels(&out)->random(&out, &(THDraw){TH_readyGenerator(generator), distribution, a, b},
                             NULL);
  return TH_load(TH_DOUBLE, &value);
}

THTensor *TH_multinomial(THScope *s, THGenerator *generator, THTensor *weights, int64_t count,
                         bool replacement) {
  if (TH_failed()) return NULL;
  if (weights->dim < 1 || weights->dim > 2 || TH_count(weights) == 0)
    return TH_fail("multinomial: expected a vector or a matrix of weights, got %s",
                   TH_describe(weights));
  if (count < 1 || (!replacement && count > weights->size[weights->dim - 1]))
    return TH_fail("multinomial: cannot draw %" PRId64 " samples %s replacement from %s", count,
                   replacement ? "with" : "without", TH_describe(weights));
  Random r = {(intptr_t)generator, replacement ? TH_CATEGORICAL : TH_CATEGORICAL_DISTINCT, TH_LONG,
              weights->device, weights->shape};
  r.shape.size[weights->dim - 1] = count;
  return applyRandom(s, &r, weights);
}

THTensor *TH_generatorState(THScope *s, THGenerator *generator) {
  THTensor *state = TH_empty(s, TH_BYTE, TH_CPU, TH_SHAPE(TH_GENERATOR_STATE_BYTES));
  if (state) TH_packGenerator(TH_readyGenerator(generator), TH_data(state));
  return state;
}

bool TH_setGeneratorState(THScope *s, THGenerator *generator, THTensor *state) {
  if (TH_failed()) return false;
  if (state->dtype != TH_BYTE || state->device != TH_CPU ||
      TH_count(state) != TH_GENERATOR_STATE_BYTES)
    return TH_fail("invalid generator state: expected a ByteTensor of %d elements, got %s",
                   TH_GENERATOR_STATE_BYTES, TH_describe(state));
  state = TH_contiguous(s, state);
  return state && TH_readable(state) && TH_unpackGenerator(generator, TH_data(state));
}
