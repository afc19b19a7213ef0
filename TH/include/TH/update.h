/* An optimizer's step, in one pass over the parameters, their gradient and the optimizer's state.
 */
#pragma once

#include "TH/tensor.h"

/* Each rule takes up to three further tensors, in this order. Those in brackets may be NULL, and
 * those marked * are only read. The formulas are in formulas/rules.h. */
typedef int32_t THUpdateRule;
enum {
  TH_UPDATE_SGD,     /* [velocity], [a factor of the rate]*, [weight decay]* */
  TH_UPDATE_ADAM,    /* mean gradient, mean square, [largest mean square so far] */
  TH_UPDATE_RMSPROP, /* [velocity], mean square, [mean gradient] */
  TH_UPDATE_ADAGRAD, /* sum of squares */
  TH_UPDATE_RULE_COUNT
};

/* What depends on the count of steps, such as a schedule or Adam's bias corrections, is the
 * caller's to fold into `rate` and `epsilon`. */
typedef struct THUpdate {
  THUpdateRule rule;
  double rate;
  double weightDecay; /* this much of the parameters is added to the gradient */
  double shrinkage;   /* this much of the parameters is taken off them: decoupled weight decay */
  double momentum;    /* how much of the velocity, or of Adam's mean, is kept */
  double dampening;   /* how much of the gradient is left out of it */
  double smoothing;   /* how much of the mean square is kept */
  double epsilon;     /* is added to its root; 0 stands for the type's least normal number */
  bool nesterov, maximize;
} THUpdate;

/* Steps x and the rule's state in place, unseen by the tape: x may be a leaf. All the tensors have
 * as many elements as x and its type, but that the state of a narrow x may be floats. On failure
 * none has changed. */
TH_API bool TH_update(THScope *s, const THUpdate *how, THTensor *x, THTensor *gradient,
                      THTensor *first, THTensor *second, THTensor *third);

/* TH_update for each of `count` sets of five tensors, which lie one after another in `tensors`. An
 * accelerator takes many sets in one launch. On failure none has changed. */
TH_API bool TH_updateAll(THScope *s, const THUpdate *how, int64_t count, THTensor **tensors);
