/* The update rules of TH/update.h on one element, for every back end. The file that includes this
 * defines the type `real`, `sqrt`, `fabs` and `copysign` for it, and TH_RULE, the qualifiers of an
 * inline function. */
#include <float.h>

#include "TH/update.h"

TH_RULE real byType(double forFloat, double forDouble) {
  return (real)(sizeof(real) == sizeof(float) ? forFloat : forDouble);
}

TH_RULE real atLeast(real x, real floor) { return x > floor ? x : floor; }

/* A THUpdate in `real`. The complements are taken first, as 1 - 0.999f has few right digits. */
typedef struct RuleNumbers {
  real rate, sign, weightDecay, shrinkage, momentum, gain, smoothing, squareGain, epsilon;
  real least, most; /* the range of gradients whose squares the state can take */
  real noise;       /* the share of a mean square that may be rounding error */
  bool nesterov;
  bool guarded; /* may be cleared if epsilon >= least, for gradients no larger than `most` */
} RuleNumbers;

TH_RULE RuleNumbers ruleNumbers(const THUpdate *how) {
  RuleNumbers k;
  k.rate = (real)how->rate;
  k.sign = how->maximize ? -1 : 1;
  k.weightDecay = (real)how->weightDecay;
  k.shrinkage = (real)how->shrinkage;
  k.momentum = (real)how->momentum;
  k.gain = (real)(1 - how->dampening);
  k.smoothing = (real)how->smoothing;
  k.squareGain = (real)(1 - how->smoothing);
  real smallest = byType(FLT_MIN, DBL_MIN), precision = byType(FLT_EPSILON, DBL_EPSILON);
  real squareGain = atLeast(k.squareGain, precision);
  /* Never 0, so that a gradient of 0 makes a step of 0. */
  k.epsilon = atLeast((real)how->epsilon, smallest);
  k.least = 2 * sqrt(smallest / squareGain);
  /* A sum needs room for as many squares as can change it, and a mean for one. */
  k.most = sqrt((how->rule == TH_UPDATE_ADAGRAD ? precision / 2 : 1) / smallest);
  k.noise = precision / squareGain;
  k.nesterov = how->nesterov;
  k.guarded = true;
  return k;
}

/* The gradient, unless its square would make the state infinite, or vanish although it outweighs
 * epsilon. Then it is the nearest that will do. The rules that divide by a root do not depend on
 * the gradients' scale, so the step keeps its size where it would have been 0 or infinite. */
TH_RULE real squarable(const RuleNumbers *k, real g, real nextState) {
  if (!k->guarded) return g;
  if (fabs(g) > k->epsilon) g = copysign(atLeast(fabs(g), k->least), g);
  /* An infinite gradient is a fault of the program's, and stays in sight as a NaN. */
  return nextState == INFINITY ? copysign(k->most, g) + (g - g) : g;
}

TH_RULE real nextSquare(const RuleNumbers *k, real square, real g) {
  return k->smoothing * square + k->squareGain * g * g;
}

/* A rule updates its state, which is NULL where absent, and returns the direction of descent. */
/* NOLINTBEGIN(clang-analyzer-core.NullDereference): formulas/update.h says which state is needed.
 */

TH_RULE real sgdRule(const RuleNumbers *k, real x, real g, real *velocity, const real *rate,
                     const real *decay) {
  if (decay) g += *decay * x;
  if (velocity) {
    real v = *velocity = k->momentum * *velocity + k->gain * g;
    g = k->nesterov ? g + k->momentum * v : v;
  }
  return rate ? *rate * g : g;
}

TH_RULE real adamRule(const RuleNumbers *k, real g, real *mean, real *square, real *largest) {
  g = squarable(k, g, nextSquare(k, *square, g));
  real m = *mean = k->momentum * *mean + k->gain * g;
  real v = *square = nextSquare(k, *square, g);
  if (largest) v = *largest = *largest > v ? *largest : v;
  return m / (sqrt(v) + k->epsilon);
}

TH_RULE real rmspropRule(const RuleNumbers *k, real g, real *velocity, real *square, real *mean) {
  g = squarable(k, g, nextSquare(k, *square, g));
  real v = *square = nextSquare(k, *square, g);
  if (mean) {
    real m = *mean = k->smoothing * *mean + k->squareGain * g;
    /* For a steady gradient the difference is all rounding error, of either sign. */
    v = atLeast(v - m * m, k->noise * v);
  }
  g /= sqrt(v) + k->epsilon;
  return velocity ? (*velocity = k->momentum * *velocity + g) : g;
}

TH_RULE real adagradRule(const RuleNumbers *k, real g, real *sum) {
  g = squarable(k, g, *sum + g * g);
  real v = *sum += g * g;
  return g / (sqrt(v) + k->epsilon);
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* The parameter x after a step with the gradient g. */
TH_RULE real applyRule(THUpdateRule rule, const RuleNumbers *k, real x, real g, real *first,
                       real *second, real *third) {
  /* An infinite parameter, such as a masking bias, stays so unless its gradient decays it. */
  g = k->sign * g + (k->weightDecay != 0 ? k->weightDecay * x : 0);
  real direction = rule == TH_UPDATE_SGD       ? sgdRule(k, x, g, first, second, third)
                   : rule == TH_UPDATE_ADAM    ? adamRule(k, g, first, second, third)
                   : rule == TH_UPDATE_RMSPROP ? rmspropRule(k, g, first, second, third)
                                               : adagradRule(k, g, first);
  /* The shrinkage joins the step, as a factor such as 1 - 1e-8 would round to 1. */
  if (k->shrinkage == 0) return x - k->rate * direction;
  return x - (k->shrinkage * (fabs(x) == INFINITY ? 0 : x) + k->rate * direction);
}
