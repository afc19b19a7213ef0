/* The update rules of TH/update.h on one element, for every back end. The file that includes this
 * defines the type `real`, a `sqrt` for it, and TH_RULE, the qualifiers of an inline function. */
#include "TH/update.h"

/* A THUpdate in `real`. The complements are taken first, as 1 - 0.999f has few right digits. */
typedef struct RuleNumbers {
  real rate, sign, weightDecay, kept, momentum, gain, smoothing, squareGain, epsilon;
  bool nesterov;
} RuleNumbers;

TH_RULE RuleNumbers ruleNumbers(const THUpdate *how) {
  RuleNumbers k;
  k.rate = (real)how->rate;
  k.sign = how->maximize ? -1 : 1;
  k.weightDecay = (real)how->weightDecay;
  k.kept = (real)(1 - how->shrinkage);
  k.momentum = (real)how->momentum;
  k.gain = (real)(1 - how->dampening);
  k.smoothing = (real)how->smoothing;
  k.squareGain = (real)(1 - how->smoothing);
  k.epsilon = (real)how->epsilon;
  k.nesterov = how->nesterov;
  return k;
}

/* A rule updates its state, which is NULL where absent, and returns the direction of descent. */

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
  real m = *mean = k->momentum * *mean + k->gain * g;
  real v = *square = k->smoothing * *square + k->squareGain * g * g;
  if (largest) v = *largest = *largest > v ? *largest : v;
  return m / (sqrt(v) + k->epsilon);
}

TH_RULE real rmspropRule(const RuleNumbers *k, real g, real *velocity, real *square, real *mean) {
  real v = *square = k->smoothing * *square + k->squareGain * g * g;
  if (mean) {
    real m = *mean = k->smoothing * *mean + k->squareGain * g;
    v -= m * m;
  }
  g /= sqrt(v) + k->epsilon;
  return velocity ? (*velocity = k->momentum * *velocity + g) : g;
}

TH_RULE real adagradRule(const RuleNumbers *k, real g, real *sum) {
  real v = *sum += g * g;
  return g / (sqrt(v) + k->epsilon);
}

/* The parameter x after a step with the gradient g. */
TH_RULE real applyRule(THUpdateRule rule, const RuleNumbers *k, real x, real g, real *first,
                       real *second, real *third) {
  /* An infinite parameter, such as a masking bias, stays so unless it decays. */
  g = k->sign * g + (k->weightDecay != 0 ? k->weightDecay * x : 0);
  real direction = rule == TH_UPDATE_SGD       ? sgdRule(k, x, g, first, second, third)
                   : rule == TH_UPDATE_ADAM    ? adamRule(k, g, first, second, third)
                   : rule == TH_UPDATE_RMSPROP ? rmspropRule(k, g, first, second, third)
                                               : adagradRule(k, g, first);
  return k->kept * x - k->rate * direction;
}
