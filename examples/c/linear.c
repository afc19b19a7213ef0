/* Fits y = 2 a - 3 b + 0.5 to noisy samples by gradient descent, with TH alone. It is also C++.
 *
 *   cc linear.c $(pkg-config --cflags --libs moonflow) -o linear */
#include <TH/TH.h>
#include <stdio.h>

enum { SAMPLES = 256, FEATURES = 2, STEPS = 200 };

static THTensor *normal(THScope *s, const THShape *shape, double deviation) {
  return TH_random(s, NULL, TH_NORMAL, TH_FLOAT, TH_CPU, shape, 0, deviation, NULL);
}

/* One step down the gradient of the mean squared error, which it returns. */
static double step(THScope *s, THTensor *x, THTensor *y, THTensor *weight, THTensor *bias) {
  int64_t mark = TH_mark(s);
  THTensor *error = TH_sub(s, TH_linear(s, x, weight, bias), y);
  THTensor *loss = TH_mean(s, TH_mul(s, error, error), TH_ALL_DIMS);
  double value = TH_item(loss);

  THTensor *parameters[] = {weight, bias}, *gradients[2], *seed = NULL;
  THUpdate sgd = {.rule = TH_UPDATE_SGD, .rate = 0.1};
  if (TH_gradients(s, 1, &loss, &seed, 2, parameters, gradients, 0))
    for (int i = 0; i < 2; i++) TH_update(s, &sgd, parameters[i], gradients[i], NULL, NULL, NULL);
  TH_release(s, mark);
  return value;
}

int main(void) {
  THScope *s = TH_newScope();
  TH_manualSeed(NULL, 1);

  THTensor *x = normal(s, TH_SHAPE(SAMPLES, FEATURES), 1);
  THTensor *truth = TH_linspace(s, TH_FLOAT, TH_CPU, 2, -3, FEATURES);
  THTensor *y = TH_linear(s, x, TH_reshape(s, truth, TH_SHAPE(1, FEATURES)), NULL);
  y = TH_add(s, TH_addScalar(s, y, 0.5), normal(s, TH_SHAPE(SAMPLES, 1), 0.01));

  THTensor *weight = normal(s, TH_SHAPE(1, FEATURES), 0.1), *bias = normal(s, TH_SHAPE(1), 0.1);
  TH_requireGrad(weight, NULL);
  TH_requireGrad(bias, NULL);
  for (int i = 0; i < STEPS; i++) {
    double loss = step(s, x, y, weight, bias);
    if (i % 40 == 0) printf("step %3d | loss %.5f\n", i, loss);
  }

  /* After a failure every op fails at once, so one check covers all of the above. */
  double a = TH_item(TH_select(s, weight, 1, 0)), b = TH_item(TH_select(s, weight, 1, 1));
  bool ok = TH_status() == TH_OK;
  if (ok)
    printf("y = %.2f a %+.2f b %+.2f\n", a, b, TH_item(bias));
  else
    fprintf(stderr, "linear: %s\n", TH_takeError());
  TH_freeScope(s);
  return ok ? 0 : 1;
}
