/* The back-end table: all that a device has to implement. Every other op is composed from these.
 *
 * A kernel gets tensors that have been checked: on its device, of fitting shapes and types, inside
 * their storages. Its results are allocated, have at least one element, have the layout that the op
 * declared, and overlap no input unless stated. Inputs may have any strides. A kernel may return
 * before its work is done, as long as the calling thread's later kernels and transfers see it done.
 * It fails only for want of workspace, or on an index out of range.
 *
 * Every type has copy, fill and pointwise. A kernel for a narrow type (see dtypes.def) loads, works
 * in float, and rounds once as it stores; where there is none, the engine widens the operands for
 * the one of float. Beside narrow tensors, statistics are floats, and so
 * may be the weight and the bias of a normalisation. A back end may also lack the kernel of any op
 * that can be lowered, together with that of its gradient. */
#pragma once

#include "TH/reduce.h"
#include "core/fusion.h"

typedef struct THConvolution THConvolution;
typedef struct THPooling THPooling;
typedef struct THCtc THCtc;
typedef struct THDraw THDraw;
typedef struct THGridSampling THGridSampling;
typedef struct THUpdate THUpdate;

/* What a batch normalisation that measures may write besides, as contiguous vectors in its type of
 * computation: 1 / sqrt(variance + epsilon), and the running averages of its statistics, each of
 * which becomes `kept` times itself plus its share of the batch's. */
typedef struct THAverages {
  const THTensor *inverse, *mean, *variance;
  double kept, meanShare, varianceShare;
} THAverages;

/* The tensors of a batch normalisation over dimension 1 of x. The last four are vectors with one
 * element for each channel. weight and bias may be NULL. */
typedef struct THBatchNorm {
  const THTensor *x, *weight, *bias, *mean, *variance;
  double epsilon;
  bool relu;                  /* whether the result goes on through max(. + residual, 0) */
  const THTensor *residual;   /* NULL, or of x's shape */
  const THAverages *averages; /* or NULL */
} THBatchNorm;

/* The tensors of a normalisation of each row of the matrix x. weight and bias, which may be NULL,
 * have an element for each column. `moments` has a row for each of x's: its mean, which is taken as
 * 0 unless `centred`, and 1 / sqrt(variance + epsilon). */
typedef struct THLayerNorm {
  const THTensor *x, *weight, *bias, *moments;
  double epsilon;
  bool centred;
} THLayerNorm;

/* Which elements a dropout zeroes is a function of `key`, two random longs, and of their row-major
 * positions, so no mask is ever stored. With a NULL key none is. */
typedef struct THDropout {
  const THTensor *key;
  double probability;
} THDropout;

/* dropout(softmax(scale q k' + mask)) v, on tensors whose first two dimensions are the batch. mask
 * is NULL or has the shape of the scores. If `causal`, query i sees only the keys up to i + offset.
 * A query that sees none gets zeros. A key and a value that a mask of -inf hides contribute
 * nothing, even if they are NaN, and nor does a query whose result has a gradient of zero.
 *
 * k and v may have fewer heads than q: each then serves that many neighbouring heads of q.
 * `logSumExp` is a contiguous (batch, heads, queries) in q's type of computation: that of each
 * query's masked scores, or -inf if it sees no key. The first kernel sets it for the second,
 * which may also be given `out`, the result. */
typedef struct THAttention {
  const THTensor *q, *k, *v, *mask;
  THDropout dropout;
  double scale;
  bool causal;
  int64_t offset; /* at least 0 */
  const THTensor *logSumExp, *out;
} THAttention;

/* The cross entropy of each row of the matrix x with its label, of which the share `smoothing` is
 * spread over all classes. A row whose label is `ignored` has no loss, and any other label must be
 * a class. `normalisers` has two numbers for each row, which the first kernel sets for the second.
 * They, the losses and their gradients are in x's type of computation. */
typedef struct THCrossEntropy {
  const THTensor *x, *labels, *normalisers;
  int64_t ignored;
  double smoothing;
} THCrossEntropy;

typedef enum THCellKind { TH_LSTM, TH_GRU } THCellKind;

/* One step of a recurrent cell, on contiguous matrices with a row for each sequence. `sums` has the
 * last h times the weight, plus the bias, and `gates` is left with what the gradient needs. `inner`
 * is an LSTM's c or a GRU's candidate, and `before` is the last step's c, or a GRU's last h. The
 * gradient is not given the last three. The formulas are in formulas/cells.h.
 *
 * The gates, `inner`, and c and its gradients are floats beside narrow tensors. For other types,
 * `sums` and `gates` are one tensor. */
typedef struct THCell {
  THCellKind kind;
  const THTensor *gates, *inner, *before, *drive, *h, *sums;
} THCell;

/* The gradients of such a step. It reads those of h, from outside and through the `later` step's
 * product, and of an LSTM's c. `carry` passes from step to step, in c's type. It writes those of
 * the sums and, for a GRU, of the drive, which for an LSTM are the same. */
typedef struct THCellGrad {
  const THTensor *h, *later, *c, *carry, *sums, *drive;
} THCellGrad;

/* A matrix in the layout of formulas/quantized.h. */
typedef struct THQuantized {
  const THTensor *codes, *scales;
  int64_t rows, columns;
  int bits;
} THQuantized;

/* Bags of the rows of the matrix `table`. `list` names those, a bag in each of its own rows, or as
 * a vector beside `bounds`: where each bag begins, and then where the last has ended. `factors` is
 * NULL, or has one for each entry. Unless `padding` is 0, an entry with that value is left out. */
typedef struct THBags {
  const THTensor *table, *list, *bounds, *factors;
  int64_t padding;
} THBags;

#define TH_UNORDERED_OFFSETS "the offsets must rise from 1 to at most %" PRId64
#define TH_NO_SUCH_ROW "index %" PRId64 " is out of range: the %" PRId64 " rows count from 1"

/* What labels, or else other values, must be: whole numbers, or else from `first` to `last`. */
typedef struct THValueRule {
  double first, last;
  bool labels, whole;
} THValueRule;

#define TH_FRACTIONAL_LABEL "the label %.9g is not a whole number"
#define TH_FRACTIONAL_NUMBER \
  "a graph cannot put the number %.9g with integers; convert them first, as by x:double()"

/* The kernels for one element type. An entry is NULL if the type does not have it. */
typedef struct THKernels {
  /* out has any strides here. `in` has any type, expands to out's shape and may coincide with it.
   */
  void (*copy)(const THTensor *out, const THTensor *in);
  void (*fill)(const THTensor *out, double value);

  /* Applies a row of pointwise.def. Likewise out has any strides, and the operands, of which the
   * unused are NULL, expand to its shape and may coincide with it. */
  void (*pointwise)(int row, const THTensor *out, THTensor *const operands[3], double a, double b);

  /* Reduces the dimensions in which out has size 1. out has x's type or the wide one. */
  bool (*reduce)(THReduction kind, const THTensor *out, const THTensor *x);

  /* Running sums or products along `dim`, from its end if `reverse`. */
  bool (*scan)(THReduction kind, const THTensor *out, const THTensor *x, int dim, bool reverse);

  /* The first values->size[dim] elements of each slice of x in stable order, NaN counting as the
   * largest, and their positions. One kernel serves max, topk and sort. */
  bool (*sort)(const THTensor *values, const THTensor *indices, const THTensor *x, int dim,
               bool descending);

  /* out[.. i ..] = x[.. index[.. i ..] ..] along `dim`. index has out's shape, often by expansion.
   */
  bool (*gather)(const THTensor *out, const THTensor *x, int dim, const THTensor *index);

  /* The reverse, into an `out` that already holds values: sets them, or adds to them in order.
   * source has index's shape. Nothing is written if an index is out of range. A narrow type is
   * never asked to add. */
  bool (*scatter)(const THTensor *out, int dim, const THTensor *index, const THTensor *source,
                  bool add);

  /* Optional, for a device that would have to be waited for: if an element of x breaks the rule, a
   * later call that waits fails. */
  bool (*checkValues)(const THTensor *x, const THValueRule *rule);

  /* Fills out with random values. `parameter` is NULL, or gives each element a parameter. */
  bool (*random)(const THTensor *out, const THDraw *draw, const THTensor *parameter);

  /* out = alpha a b + beta c, on batches of matrices that are not empty. c expands to out's shape
   * and may coincide with it. It is NULL if beta is 0. */
  bool (*gemm)(const THTensor *out, const THTensor *a, const THTensor *b, const THTensor *c,
               double alpha, double beta);

  /* Computes again the NaNs of out = alpha a b, without the terms in which a factor is zero. */
  void (*mendProduct)(const THTensor *out, const THTensor *a, const THTensor *b, double alpha);

  /* Convolution over one to three dimensions, and its two adjoints. bias may be NULL. With `add`,
   * a gradient is added to what its tensor holds. */
  bool (*convolution)(const THTensor *out, const THTensor *x, const THTensor *weight,
                      const THTensor *bias, const THConvolution *how);
  bool (*convolutionInputGrad)(const THTensor *gradX, const THTensor *gradOut,
                               const THTensor *weight, const THConvolution *how, bool add);
  bool (*convolutionWeightGrad)(const THTensor *gradWeight, const THTensor *gradOut,
                                const THTensor *x, const THConvolution *how, bool add);

  /* Pooling over one to three dimensions. `indices` is NULL for an average; for a maximum it gets,
   * or gives, the winner's position in its plane. */
  bool (*pool)(const THTensor *out, const THTensor *indices, const THTensor *x,
               const THPooling *how);
  bool (*poolGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *indices,
                   const THPooling *how);

  /* If `measure`, first sets the mean and the (biased) variance to those of x. out may coincide
   * with x. */
  bool (*batchNorm)(const THTensor *out, const THBatchNorm *norm, bool measure);

  /* grads are those of x, the weight, the bias and the residual, if there is one. `out`, the
   * result, is given if there is a ReLU. The first may coincide with gradOut. */
  bool (*batchNormGrad)(THTensor *const grads[4], const THTensor *gradOut, const THTensor *out,
                        const THBatchNorm *norm, bool measured);

  /* The first sets the moments, and the second reads them. */
  bool (*layerNorm)(const THTensor *out, const THLayerNorm *norm);
  bool (*layerNormGrad)(const THTensor *gradX, const THTensor *gradWeight, const THTensor *gradBias,
                        const THTensor *gradOut, const THLayerNorm *norm);

  bool (*softmax)(const THTensor *out, const THTensor *x, int dim, bool log);

  /* The gradient of a softmax along the last dimension, from its result y. A zero in either, as
   * of a row that is not used or an element that is masked, cancels whatever it multiplies. */
  bool (*softmaxGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *y, bool log);

  bool (*crossEntropy)(const THTensor *losses, const THCrossEntropy *how);
  bool (*crossEntropyGrad)(const THTensor *gradX, const THTensor *gradOut,
                           const THCrossEntropy *how);

  bool (*dropout)(const THTensor *out, const THTensor *x, const THDropout *how);

  /* The results have any strides here. */
  bool (*attention)(const THTensor *out, const THAttention *how);
  bool (*attentionGrad)(const THTensor *gradQ, const THTensor *gradK, const THTensor *gradV,
                        const THTensor *gradOut, const THAttention *how);

  /* For a narrow type that lacks these, a recurrence is made of simple ops. */
  bool (*cell)(const THCell *cell);
  bool (*cellGrad)(const THCellGrad *grad, const THCell *cell);

  /* For floats: a quantised matrix, or the rows of it that are `chosen`, unless that is NULL. */
  bool (*dequantize)(const THTensor *out, const THQuantized *weight, const THTensor *chosen);

  /* For floats and narrow types: out = x weight' + bias, for matrices. bias may be NULL. */
  bool (*quantizedLinear)(const THTensor *out, const THTensor *x, const THQuantized *weight,
                          const THTensor *bias);

  /* One optimizer step, in place, on tensors of one shape: the parameters, their gradient, and the
   * state that the rule keeps. Narrow types do not have it. */
  void (*update)(const THUpdate *rule, THTensor *const *tensors);

  /* Optional: the same for `count` such sets, one after another in `tensors` and all apart. */
  void (*updateAll)(const THUpdate *rule, THTensor *const *tensors, int64_t count);

  /* The rest is optional. */

  /* attentionGrad with a fourth result: the gradient of the mask, which is that of the scores. */
  bool (*attentionMaskGrad)(THTensor *const grads[4], const THTensor *gradOut,
                            const THAttention *how);

  /* Only the CPU is asked for this, and not for doubles. */
  bool (*quantize)(const THQuantized *out, const THTensor *weight);

  /* x is (batch, length, heads, width), and the angles are (batch, length, width / 2). */
  bool (*rotary)(const THTensor *out, const THTensor *x, const THTensor *cosines,
                 const THTensor *sines);

  /* With two dimensions, and so none that are spatial, this is out = x weight'. */
  bool (*fusedConvolution)(const THTensor *out, const THTensor *x, const THTensor *weight,
                           const THConvolution *how, const THEpilogue *epilogue);

  /* How many elements a weight of this shape takes when packed, or 0 if it cannot be. A back end
   * has these three entries together or not at all. */
  int64_t (*packedSize)(const THShape *weight, const THConvolution *how);
  bool (*packWeight)(const THTensor *packed, const THTensor *weight, const THConvolution *how);
  bool (*packedConvolution)(const THTensor *out, const THTensor *x, const THTensor *packed,
                            const THShape *weight, const THConvolution *how,
                            const THEpilogue *epilogue);

  /* The first sets the moments, and the second reads them. out and gradX are contiguous or
   * channels-last. grads are those of x, the weight and the bias. */
  bool (*groupNorm)(const THTensor *out, const THGroupNorm *norm);
  bool (*groupNormGrad)(THTensor *const grads[3], const THTensor *gradOut, const THGroupNorm *norm);

  /* For each element of a row of `values`, 1 more than the number of elements in that row of
   * `sorted` that are less, or with `right` not greater. NaN counts as the largest. */
  bool (*searchSorted)(const THTensor *positions, const THTensor *sorted, const THTensor *values,
                       bool right);

  /* The p-norm of the difference between each row of x and each of y, for batches of matrices, and
   * its gradient for x. */
  bool (*distances)(const THTensor *out, const THTensor *x, const THTensor *y, double p);
  bool (*distancesGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *out,
                        const THTensor *x, const THTensor *y, double p);

  /* Connectionist temporal classification: see core/ctc.h. */
  bool (*ctc)(const THTensor *losses, const THCtc *how);
  bool (*ctcGrad)(const THTensor *gradX, const THTensor *gradOut, const THCtc *how);

  /* x at the points of a grid, as TH_gridSample says. Either gradient may be NULL. */
  bool (*gridSample)(const THTensor *out, const THTensor *x, const THTensor *grid,
                     const THGridSampling *how);
  bool (*gridSampleGrad)(const THTensor *gradX, const THTensor *gradGrid, const THTensor *gradOut,
                         const THTensor *x, const THTensor *grid, const THGridSampling *how);

  /* The results have one layout. The inputs expand to its shape, and may coincide with out[0]. */
  bool (*program)(THTensor *const *out, THTensor *const *in, const THProgram *program);

  /* The sum of each bag; and for each of its columns the first row that has the maximum, NaN
   * counting as the largest, or 1 if it is empty. Both check the list and the bounds. */
  bool (*bagSums)(const THTensor *out, const THBags *bags);
  bool (*bagWinners)(const THTensor *out, const THBags *bags);
} THKernels;

/* Recorded work, which a back end can queue again at the cost of one call. */
typedef struct THCapture THCapture;

enum {
  TH_MAX_STREAMS = 64,        /* of one device */
  TH_PINNED = TH_MAX_DEVICES, /* to the allocator, the host's page-locked memory is a device too */
};

typedef struct THBackend {
  /* Raw memory, aligned to 64 bytes, for the caching allocator. NULL when there is none left.
   * Releasing a block waits for the work that uses it. */
  void *(*allocate)(THDevice device, int64_t bytes);
  void (*release)(THDevice device, void *block, int64_t bytes);

  /* Copies bytes within the device, or to or from the host. Waits if the target is the host. */
  void (*transfer)(void *target, const void *source, int64_t bytes);

  const THKernels *kernels[TH_DTYPE_COUNT];

  /* The rest is optional. */

  /* For a back end that captures: bytes for the engine's use around one kernel, which last as that
   * kernel's own workspace would. */
  THStorage *(*takeWorkspace)(THDevice device, int64_t bytes);
  void (*giveBack)(THStorage *workspace);
  /* Each request goes straight to `allocate`, so that a memory checker sees each block's bounds. */
  bool uncached;

  /* How many bytes `allocate` could still supply. With it, the device's garbage is not collected
   * until it takes a good part of those. */
  int64_t (*room)(THDevice device);

  /* Whether convolutions are faster with channels last, also in training. */
  bool prefersChannelsLast;

  /* For a device that has several queues of work: the number of the calling thread's, and a call
   * that makes later work on one wait for what has been queued on a set, with bit i for stream i.
   */
  int (*stream)(THDevice device);
  void (*follow)(THDevice device, int stream, uint64_t others);

  /* A back end has these five together or not at all. Between the first two, the calling thread's
   * kernels and transfers within the device are recorded and not run, and whatever involves the
   * host's memory or waits fails. endCapture must follow even then, and gives NULL after any
   * failure; nothing has been written, so the caller can clear the error and do without.
   *
   * A replay repeats the work with the same addresses and the same numbers, an optimizer's rate
   * among them, so the caller keeps each tensor in place until freeCapture. Workspaces belong to
   * the captures of a family, which must never run at once. With 0, a capture is alone. Random
   * draws are fresh each time, but none may have a generator of its own. Run the work once
   * beforehand: that is when kernels choose their algorithms. */
  bool (*beginCapture)(THDevice device, int64_t family);
  THCapture *(*endCapture)(THDevice device);
  bool (*replay)(THCapture *capture);
  void (*freeCapture)(THCapture *capture);

  /* Begins the next stretch of the thread's capture, in its first lane or in the one `aside`. The
   * stretch follows those in its lane, and the one with the number `after`, counted from 0, unless
   * that is -1. With the others it may run side by side. */
  bool (*takeLane)(bool aside, int after);
} THBackend;

/* The back end of each device. */
extern const THBackend *TH_backends[TH_PINNED + 1];

/* The same for other libraries, and how a back end in one enters itself. */
TH_API const THBackend *TH_backendOf(THDevice device);
TH_API void TH_enterBackend(THDevice device, const THBackend *backend);

static inline const THBackend *TH_backend(THDevice device) { return TH_backends[device]; }

static inline const THKernels *TH_kernels(const THTensor *x) {
  return TH_backends[x->device]->kernels[x->dtype];
}
