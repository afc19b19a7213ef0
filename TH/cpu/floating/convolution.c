/* Convolution and its adjoints, each stated as a contraction over a zero-padded operand. */
#include "TH/convolution.h"

#include "core/backend.h"
#include "cpu/floating/contract.h"
#include "cpu/floating/depthwise.h"
#include "cpu/floating/fold.h"
#include "cpu/floating/lines.h"
#include "cpu/floating/regroup.h"
#include "cpu/floating/runs.h"
#include "cpu/floating/windows.h"
#include "cpu/floating/winograd.h"
#include "cpu/typed/vector.h"

static Matrix matrixOver(const THTensor *x, int64_t batchStride) {
  return (Matrix){elementsOf(x), storageEnd(x), .batchStride = batchStride};
}

/* x with before[d] and after[d] zeros around spatial dimension d, in x's layout. */
static const THTensor *padded(THScratch *scratch, const THTensor *x, const int64_t *before,
                              const int64_t *after) {
  THShape shape = x->shape;
  for (int d = 2; d < x->dim; d++) shape.size[d] += before[d - 2] + after[d - 2];
  if (TH_sameShape(&shape, &x->shape)) return x;
  THTensor model = {0};
  return TH_declareLike(&model, x->dtype, &shape, x)
             ? TYPED(paddedLike)(scratch, x, before, &model, 0)
             : NULL;
}

/* The planes and the kernel's dimensions of `weight`, stepping through x by `steps` elements. The
 * planes go innermost if they are so in `model`, the operand that is dearest to gather. */
static Axis taps(const THTensor *x, const THTensor *weight, const int64_t *steps,
                 const THTensor *model) {
  bool planesInside = model->stride[1] == 1 && model->size[1] > 1;
  Axis axis = {0};
  if (!planesInside) extendAxis(&axis, weight->size[1], x->stride[1]);
  for (int d = 2; d < x->dim; d++) extendAxis(&axis, weight->size[d], x->stride[d] * steps[d - 2]);
  if (planesInside) extendAxis(&axis, weight->size[1], x->stride[1]);
  return axis;
}

/* The three tensors of a convolution as matrices, a batch of them for the groups. */

static const THTensor *dearest(const THTensor *x, const THTensor *weight, const THTensor *out) {
  return TH_count(out) / out->size[1] < weight->size[0] ? weight : x;
}

static Matrix weightMatrix(const THTensor *weight, int64_t groups, const THTensor *model) {
  int64_t planes = weight->size[0] / groups;
  Matrix m = matrixOver(weight, planes * weight->stride[0]);
  extendAxis(&m.rows, planes, weight->stride[0]);
  m.columns = taps(weight, weight, ONES, model);
  return m;
}

static Matrix resultMatrix(const THTensor *out, int64_t groups, const int64_t *steps) {
  int64_t planes = out->size[1] / groups;
  Matrix m = matrixOver(out, planes * out->stride[1]);
  extendAxis(&m.rows, planes, out->stride[1]);
  m.columns = positions(out, out, steps);
  return m;
}

/* A row for each window of x. */
static Matrix windowMatrix(const THTensor *x, const THTensor *weight, const THTensor *out,
                           const int64_t *stride, const int64_t *dilation, const THTensor *model) {
  Matrix m = matrixOver(x, weight->size[1] * x->stride[1]);
  m.rows = positions(x, out, stride);
  m.columns = taps(x, weight, dilation, model);
  return m;
}

static void convolvePadded(const THTensor *out, const THTensor *x, const THTensor *weight,
                           const real *bias, const THConvolution *how) {
  const THTensor *model = dearest(x, weight, out);
  Contraction product = {weightMatrix(weight, how->groups, model),
                         windowMatrix(x, weight, out, how->stride, how->dilation, model),
                         resultMatrix(out, how->groups, ONES),
                         how->groups,
                         1,
                         bias};
  TYPED(contract)(&product);
}

/* The ways to use Winograd's algorithm. */
typedef enum Route { PLAINLY, BY_SQUARES, REGROUPED, BY_LINES } Route;

static Route routeFor(Pass pass, const THTensor *out, const THTensor *weight,
                      const THConvolution *how) {
  Route route = TYPED(suitsWinograd)(out, &weight->shape, how) ? BY_SQUARES
                : TYPED(suitsRegrouping)(out, weight, how)     ? REGROUPED
                : TYPED(suitsLines)(out, &weight->shape, how)  ? BY_LINES
                                                               : PLAINLY;
  return route == PLAINLY || pass == FOR_WEIGHT || TYPED(isEvenWeight)(weight) ? route : PLAINLY;
}

bool TYPED(convolution)(const THTensor *out, const THTensor *x, const THTensor *weight,
                        const THTensor *bias, const THConvolution *how) {
  if (isDepthwise(weight, how) && TYPED(suitsInterleaving)(FOR_RESULT, out, x, weight, how))
    return TYPED(interleaved)(FOR_RESULT, out, x, weight, bias, how, false);
  THScratch scratch = {0};
  const real *biases = realsOf(&scratch, bias);
  if (bias && !biases) return THScratch_free(&scratch);
  Route route = routeFor(FOR_RESULT, out, weight, how);
  if (isDepthwise(weight, how))
    TYPED(depthwise)(FOR_RESULT, out, x, weight, biases, how, false);
  else if (route == BY_SQUARES)
    TYPED(winograd)(out, x, weight, biases, how->padding);
  else if (route == REGROUPED)
    TYPED(regrouped)(FOR_RESULT, out, x, weight, biases, how, false);
  else if (route == BY_LINES)
    TYPED(convolveLines)(FOR_RESULT, out, x, weight, biases, how, false);
  else if ((x = padded(&scratch, x, how->padding, how->padding)))
    convolvePadded(out, x, weight, biases, how);
  return THScratch_free(&scratch);
}

bool TYPED(convolutionWeightGrad)(const THTensor *gradWeight, const THTensor *gradOut,
                                  const THTensor *x, const THConvolution *how, bool add) {
  if (isDepthwise(gradWeight, how) &&
      TYPED(suitsInterleaving)(FOR_WEIGHT, gradOut, x, gradWeight, how))
    return TYPED(interleaved)(FOR_WEIGHT, gradOut, x, gradWeight, NULL, how, add);
  if (isDepthwise(gradWeight, how))
    return TYPED(depthwise)(FOR_WEIGHT, gradOut, x, gradWeight, NULL, how, add);
  Route route = routeFor(FOR_WEIGHT, gradOut, gradWeight, how);
  if (route == BY_SQUARES)
    return TYPED(winogradWeightGrad)(gradWeight, gradOut, x, how->padding, add);
  if (route == REGROUPED)
    return TYPED(regrouped)(FOR_WEIGHT, gradOut, x, gradWeight, NULL, how, add);
  if (route == BY_LINES)
    return TYPED(convolveLines)(FOR_WEIGHT, gradOut, x, gradWeight, NULL, how, add);
  THScratch scratch = {0};
  x = padded(&scratch, x, how->padding, how->padding);
  if (x) {
    Matrix windows = windowMatrix(x, gradWeight, gradOut, how->stride, how->dilation, x);
    Matrix byTap = {windows.x, windows.end, windows.columns, windows.rows, windows.batchStride};
    TYPED(contract)
    (&(Contraction){resultMatrix(gradOut, how->groups, ONES), byTap,
                    weightMatrix(gradWeight, how->groups, x), how->groups, 1, .beta = add});
  }
  return THScratch_free(&scratch);
}

/* The inputs whose positions leave one remainder when divided by the stride are reached by the same
 * few taps. So each such phase's gradient is a convolution of stride 1, with no work on zeros. */
typedef struct Phase {
  THTensor gradX, gradOut, weight; /* the parts that take part */
  bool add;
  int64_t tapStep[TH_MAX_SPATIAL_DIMS], gradStep[TH_MAX_SPATIAL_DIMS];
} Phase;

/* Narrows dimension d of the phase to this remainder. Returns false if no tap reaches it. */
static bool narrowPhase(Phase *phase, int d, int64_t remainder, int64_t margin,
                        const THConvolution *how) {
  int64_t stride = how->stride[d], dilation = how->dilation[d], shift = remainder + how->padding[d];
  int64_t size = phase->weight.size[2 + d], first = 0, period = 1;
  while (first < size && (shift - first * dilation) % stride != 0) first++;
  if (first == size) return false;
  while (period < size && period * dilation % stride != 0) period++;
  phase->gradX.offset += remainder * phase->gradX.stride[2 + d];
  phase->gradX.size[2 + d] = TH_ceilDiv(phase->gradX.size[2 + d] - remainder, stride);
  phase->weight.offset += first * phase->weight.stride[2 + d];
  phase->weight.size[2 + d] = TH_ceilDiv(size - first, period);
  phase->gradOut.offset +=
      (margin + (shift - first * dilation) / stride) * phase->gradOut.stride[2 + d];
  phase->tapStep[d] = period;
  phase->gradStep[d] = -period * dilation / stride;
  return true;
}

static void computePhase(const Phase *phase, const THConvolution *how) {
  /* With its first two dimensions swapped, a group's weight is that of the convolution. */
  const THTensor *weight = &phase->weight;
  THTensor swapped = *weight;
  swapped.size[1] = weight->size[0] / how->groups;
  swapped.stride[1] = weight->stride[0];
  Matrix a = matrixOver(weight, swapped.size[1] * weight->stride[0]);
  extendAxis(&a.rows, weight->size[1], weight->stride[1]);
  a.columns = taps(&swapped, &swapped, phase->tapStep, &phase->gradOut);
  TYPED(contract)
  (&(Contraction){a,
                  windowMatrix(&phase->gradOut, &swapped, &phase->gradX, ONES, phase->gradStep,
                               &phase->gradOut),
                  resultMatrix(&phase->gradX, how->groups, how->stride), how->groups, 1,
                  .beta = phase->add});
}

static void computePhases(const Phase *phase, int d, const int64_t *margin,
                          const THConvolution *how) {
  if (d == TH_MAX_SPATIAL_DIMS || 2 + d == phase->gradX.dim) {
    computePhase(phase, how);
    return;
  }
  for (int64_t r = 0; r < TH_min(how->stride[d], phase->gradX.size[2 + d]) && !TH_failed(); r++) {
    Phase part = *phase;
    if (narrowPhase(&part, d, r, margin[d], how)) computePhases(&part, d + 1, margin, how);
  }
}

bool TYPED(convolutionInputGrad)(const THTensor *gradX, const THTensor *gradOut,
                                 const THTensor *weight, const THConvolution *how, bool add) {
  if (isDepthwise(weight, how) && TYPED(suitsInterleaving)(FOR_INPUT, gradOut, gradX, weight, how))
    return TYPED(interleaved)(FOR_INPUT, gradOut, gradX, weight, NULL, how, add);
  if (isDepthwise(weight, how))
    return TYPED(depthwise)(FOR_INPUT, gradOut, gradX, weight, NULL, how, add);
  Route route = routeFor(FOR_INPUT, gradOut, weight, how);
  if (route == BY_SQUARES)
    return TYPED(winogradInputGrad)(gradX, gradOut, weight, how->padding, add);
  if (route == REGROUPED)
    return TYPED(regrouped)(FOR_INPUT, gradOut, gradX, weight, NULL, how, add);
  if (route == BY_LINES)
    return TYPED(convolveLines)(FOR_INPUT, gradOut, gradX, weight, NULL, how, add);
  if (TYPED(suitsFolding)(gradX, gradOut, weight, how))
    return TYPED(foldInputGrad)(gradX, gradOut, weight, how, add);
  int64_t before[TH_MAX_SPATIAL_DIMS] = {0}, after[TH_MAX_SPATIAL_DIMS] = {0};
  bool allReached = true;
  for (int d = 0; d < gradX->dim - 2; d++) {
    int64_t stride = how->stride[d], size = weight->size[2 + d];
    before[d] = TH_max((size - 1) * how->dilation[d] - how->padding[d], 0) / stride;
    after[d] =
        TH_max((gradX->size[2 + d] - 1 + how->padding[d]) / stride + 1 - gradOut->size[2 + d], 0);
    allReached &= stride == 1 || (size >= stride && how->dilation[d] == 1);
  }
  if (!allReached && !add) TH_kernels(gradX)->fill(gradX, 0);
  THScratch scratch = {0};
  gradOut = padded(&scratch, gradOut, before, after);
  if (gradOut) computePhases(&(Phase){*gradX, *gradOut, *weight, add}, 0, before, how);
  return THScratch_free(&scratch);
}
