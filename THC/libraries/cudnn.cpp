/* Every call to cuDNN. Version 9 deprecates these in favour of its graph API, and this is the one
 * file to rewrite when they go. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <cudnn.h>

#include "kernels/types.h"
#include "libraries/handles.h"
#include "libraries/libraries.h"

namespace thc {
namespace {

constexpr int MOST_DIMS = 2 + TH_MAX_SPATIAL_DIMS;

bool check(cudnnStatus_t status, const char *action) {
  if (status == CUDNN_STATUS_SUCCESS) return true;
  bool memory = status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  TH_setError(memory ? TH_OUT_OF_MEMORY : TH_INVALID, "cuDNN could not %s: %s", action,
              cudnnGetErrorString(status));
  return false;
}

/* Whether cuDNN took the call. If it then failed, that is an error. */
bool taken(cudnnStatus_t status, const char *action) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  check(status, action);
  return true;
}

cudnnHandle_t handleFor(THDevice device) {
  cudnnHandle_t *slot = handleSlot<cudnnHandle_t>(device), made;
  if (slot && !*slot && check(cudnnCreate(&made), "start")) *slot = made;
  return slot ? *slot : nullptr;
}

/* The handle, on the work's stream. NULL after any failure. */
cudnnHandle_t handleFor(const Work &work) {
  cudnnHandle_t handle = TH_failed() ? nullptr : handleFor(work.device);
  return handle && check(cudnnSetStream(handle, work.stream), "take a stream") ? handle : nullptr;
}

/* ---- Descriptors ---- */

template <typename Raw, cudnnStatus_t (*create)(Raw *), cudnnStatus_t (*destroy)(Raw)>
struct Descriptor {
  Raw raw = nullptr;

  Descriptor() { check(create(&raw), "make a descriptor"); }
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() {
    if (raw) destroy(raw);
  }
  operator Raw() const { return raw; }
};

struct Ints {
  int values[MOST_DIMS] = {};

  Ints(const int64_t *from, int count) {
    for (int i = 0; i < count; i++) values[i] = (int)from[i];
  }
  operator const int *() const { return values; }
};

cudnnDataType_t typeOf(const THTensor &x) {
  switch (x.dtype) {
    case TH_FLOAT: return CUDNN_DATA_FLOAT;
    case TH_DOUBLE: return CUDNN_DATA_DOUBLE;
    default: return refuseType(x.dtype), cudnnDataType_t{};
  }
}

/* cuDNN tells layouts by all their strides, also those of dimensions of size 1. */
struct Tensor : Descriptor<cudnnTensorDescriptor_t, cudnnCreateTensorDescriptor,
                           cudnnDestroyTensorDescriptor> {
  Tensor(const THTensor &x, const THShape &shape, bool channelsLast) {
    THTensor layout = (channelsLast ? channelsLastLayout : contiguousLayout)(shape);
    check(cudnnSetTensorNdDescriptor(raw, typeOf(x), shape.dim, Ints(shape.size, shape.dim),
                                     Ints(layout.stride, shape.dim)),
          "describe a tensor");
  }
};

struct Filter : Descriptor<cudnnFilterDescriptor_t, cudnnCreateFilterDescriptor,
                           cudnnDestroyFilterDescriptor> {
  Filter(const THTensor &weight, bool channelsLast) {
    check(cudnnSetFilterNdDescriptor(raw, typeOf(weight),
                                     channelsLast ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                     weight.dim, Ints(weight.size, weight.dim)),
          "describe a filter");
  }
};

/* The default arithmetic allows TF32. */
struct Window : Descriptor<cudnnConvolutionDescriptor_t, cudnnCreateConvolutionDescriptor,
                           cudnnDestroyConvolutionDescriptor> {
  explicit Window(const Convolution &c) {
    const THTensor &x = c.tensors[Convolution::X];
    const char *action = "describe a convolution";
    int dims = x.dim - 2;
    bool exact = x.dtype == TH_FLOAT && !c.tf32;
    check(cudnnSetConvolutionNdDescriptor(raw, dims, Ints(c.how.padding, dims),
                                          Ints(c.how.stride, dims), Ints(c.how.dilation, dims),
                                          CUDNN_CROSS_CORRELATION, typeOf(x)),
          action);
    check(cudnnSetConvolutionGroupCount(raw, (int)c.how.groups), action);
    check(cudnnSetConvolutionMathType(raw, exact ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH), action);
  }
};

struct Average : Descriptor<cudnnPoolingDescriptor_t, cudnnCreatePoolingDescriptor,
                            cudnnDestroyPoolingDescriptor> {
  explicit Average(const THPooling &how) {
    check(
        cudnnSetPoolingNdDescriptor(raw,
                                    how.countPadding ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                                     : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
                                    CUDNN_PROPAGATE_NAN, how.dims, Ints(how.size, how.dims),
                                    Ints(how.padding, how.dims), Ints(how.stride, how.dims)),
        "describe a pooling");
  }
};

/* Whether x has a type and a layout to give to cuDNN, and is within the reach of its 32-bit sizes
 * and of its grids, which have a row for each sample. */
bool isPlain(const THTensor &x, bool channelsLast) {
  return !TH_isNarrow(x.dtype) &&
         (channelsLast ? TH_isChannelsLast(&x) && x.dtype == TH_FLOAT : TH_isContiguous(&x)) &&
         TH_count(&x) <= INT32_MAX && x.size[0] <= UINT16_MAX && isAligned(x);
}

/* ---- Convolution ---- */

struct Described {
  Tensor x, y;
  Filter weight;
  Window window;
  cudnnHandle_t handle;

  Described(const Work &work, const Convolution &c)
      : x(c.tensors[c.X], c.tensors[c.X].shape, c.channelsLast),
        y(c.tensors[c.Y], c.tensors[c.Y].shape, c.channelsLast),
        weight(c.tensors[c.WEIGHT], c.channelsLast),
        window(c),
        handle(handleFor(work)) {}
};

/* Under Winograd's transform or Fourier's, a value's rounding errors, or a NaN, reach results whose
 * window does not hold it. */

bool transforms(cudnnConvolutionFwdAlgo_t a) { return a > CUDNN_CONVOLUTION_FWD_ALGO_DIRECT; }

bool transforms(cudnnConvolutionBwdDataAlgo_t a) { return a > CUDNN_CONVOLUTION_BWD_DATA_ALGO_1; }

bool transforms(cudnnConvolutionBwdFilterAlgo_t a) {
  return a > CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 && a != CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3;
}

/* The passes have one protocol under three sets of names. `a` and `b` are what a pass reads. */
template <typename Estimate, typename Rank, typename Measure, typename A, typename B, typename Out>
Algorithms rankWith(Rank rank, Measure measure, const Described &d, const A &a, const B &b,
                    const Out &out) {
  Algorithms found = {};
  Estimate estimates[sizeof found.list / sizeof *found.list];
  int count = 0;
  if (!taken(rank(d.handle, a, b, d.window, out, sizeof estimates / sizeof *estimates, &count,
                  estimates),
             "choose an algorithm") ||
      TH_failed())
    return found;
  unsigned seen = 0; /* an algorithm is listed once for each kind of arithmetic */
  for (int i = 0; i < count; i++) {
    const Estimate &e = estimates[i];
    size_t bytes;
    if (e.status != CUDNN_STATUS_SUCCESS || seen >> e.algo & 1 || transforms(e.algo) ||
        measure(d.handle, a, b, d.window, out, e.algo, &bytes) != CUDNN_STATUS_SUCCESS)
      continue;
    seen |= 1u << e.algo;
    found.list[found.count++] = {e.algo, e.determinism == CUDNN_DETERMINISTIC, (int64_t)bytes};
  }
  return found;
}

/* ---- Batch normalisation ---- */

struct Normalised {
  Tensor x, vector;
  Scalar one, zero;
  cudnnHandle_t handle;

  Normalised(const Work &work, const THTensor &in)
      : x(in, shapeOf({in.size[0], in.size[1], TH_product(&in.shape, 2, in.dim), 1}),
          TH_isChannelsLast(&in)),
        vector(in, shapeOf({1, in.size[1], 1, 1}), false),
        one(in.dtype, 1),
        zero(in.dtype, 0),
        handle(handleFor(work)) {}
};

bool canNormalise(std::initializer_list<const THTensor *> batches,
                  std::initializer_list<const THTensor *> vectors) {
  for (const THTensor *x : batches)
    if (x->dim < 3 || !isPlain(*x, TH_isChannelsLast(x))) return false;
  for (const THTensor *vector : vectors)
    if (!isAligned(*vector)) return false;
  return true;
}

} // namespace

int cudnnVersion() { return (int)cudnnGetVersion(); }

bool prepareCudnn(THDevice device) { return handleFor(device); }

Algorithms algorithmsFor(Work &work, const Convolution &c) {
  Described d(work, c);
  if (!d.handle) return {};
  if (c.pass == c.Y)
    return rankWith<cudnnConvolutionFwdAlgoPerf_t>(cudnnGetConvolutionForwardAlgorithm_v7,
                                                   cudnnGetConvolutionForwardWorkspaceSize, d, d.x,
                                                   d.weight, d.y);
  if (c.pass == c.X)
    return rankWith<cudnnConvolutionBwdDataAlgoPerf_t>(cudnnGetConvolutionBackwardDataAlgorithm_v7,
                                                       cudnnGetConvolutionBackwardDataWorkspaceSize,
                                                       d, d.weight, d.y, d.x);
  return rankWith<cudnnConvolutionBwdFilterAlgoPerf_t>(
      cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnnGetConvolutionBackwardFilterWorkspaceSize,
      d, d.x, d.y, d.weight);
}

bool tryConvolution(Work &work, const Convolution &c, const Algorithm &algorithm, void *workspace,
                    bool add) {
  Described d(work, c);
  if (!d.handle) return true;
  Scalar one(c.tensors[c.X].dtype, 1), kept(c.tensors[c.X].dtype, add);
  void *x = addressOf(&c.tensors[c.X]), *y = addressOf(&c.tensors[c.Y]);
  void *weight = addressOf(&c.tensors[c.WEIGHT]);
  size_t bytes = algorithm.workspace;
  if (c.pass == c.Y)
    return taken(cudnnConvolutionForward(d.handle, &one, d.x, x, d.weight, weight, d.window,
                                         (cudnnConvolutionFwdAlgo_t)algorithm.number, workspace,
                                         bytes, &kept, d.y, y),
                 "convolve");
  if (c.pass == c.X)
    return taken(cudnnConvolutionBackwardData(d.handle, &one, d.weight, weight, d.y, y, d.window,
                                              (cudnnConvolutionBwdDataAlgo_t)algorithm.number,
                                              workspace, bytes, &kept, d.x, x),
                 "differentiate a convolution");
  return taken(cudnnConvolutionBackwardFilter(d.handle, &one, d.x, x, d.y, y, d.window,
                                              (cudnnConvolutionBwdFilterAlgo_t)algorithm.number,
                                              workspace, bytes, &kept, d.weight, weight),
               "differentiate a convolution");
}

bool tryBatchNorm(Work &work, const THTensor &out, const THBatchNorm &norm, bool measure) {
  if (!canNormalise({&out, norm.x}, {norm.weight, norm.bias, norm.mean, norm.variance}))
    return false;
  Normalised n(work, out);
  if (!n.handle) return true;
  void *x = addressOf(norm.x), *y = addressOf(&out), *weight = addressOf(norm.weight);
  void *bias = addressOf(norm.bias), *mean = addressOf(norm.mean),
       *variance = addressOf(norm.variance);
  return taken(
      measure ? cudnnBatchNormalizationForwardTraining(
                    n.handle, CUDNN_BATCHNORM_SPATIAL, &n.one, &n.zero, n.x, x, n.x, y, n.vector,
                    weight, bias, 0, nullptr, nullptr, norm.epsilon, mean, variance)
              : cudnnBatchNormalizationForwardInference(n.handle, CUDNN_BATCHNORM_SPATIAL, &n.one,
                                                        &n.zero, n.x, x, n.x, y, n.vector, weight,
                                                        bias, mean, variance, norm.epsilon),
      "normalise a batch");
}

bool tryBatchNormGrad(Work &work, THTensor *const grads[3], const THTensor &gradOut,
                      const THBatchNorm &norm, const THTensor &inverse) {
  if (!canNormalise({grads[0], norm.x, &gradOut}, {norm.weight, norm.mean, grads[1], grads[2]}))
    return false;
  Normalised n(work, gradOut);
  return !n.handle ||
         taken(cudnnBatchNormalizationBackward(
                   n.handle, CUDNN_BATCHNORM_SPATIAL, &n.one, &n.zero, &n.one, &n.zero, n.x,
                   addressOf(norm.x), n.x, addressOf(&gradOut), n.x, addressOf(grads[0]), n.vector,
                   addressOf(norm.weight), addressOf(grads[1]), addressOf(grads[2]), norm.epsilon,
                   addressOf(norm.mean), addressOf(&inverse)),
               "differentiate a batch normalisation");
}

/* The gradient of an average reads neither the input nor the result, so the two gradients stand in
 * for those. */
bool tryAveragePool(Work &work, const THTensor &small, const THTensor &large, const THPooling &how,
                    bool gradient) {
  bool channelsLast = TH_isChannelsLast(&large);
  if (how.dims < 2 || large.dim != how.dims + 2 || !isPlain(large, channelsLast) ||
      !isPlain(small, channelsLast))
    return false;
  for (int d = 0; d < how.dims; d++) {
    int64_t room = large.size[2 + d] + 2 * how.padding[d] - how.size[d];
    if (how.dilation[d] != 1 || room < 0 || small.size[2 + d] != room / how.stride[d] + 1)
      return false;
  }
  Tensor x(large, large.shape, channelsLast), y(small, small.shape, channelsLast);
  Average average(how);
  Scalar one(large.dtype, 1), zero(large.dtype, 0);
  void *in = addressOf(&large), *out = addressOf(&small);
  cudnnHandle_t handle = handleFor(work);
  return !handle ||
         taken(gradient ? cudnnPoolingBackward(handle, average, &one, y, out, y, out, x, in, &zero,
                                               x, in)
                        : cudnnPoolingForward(handle, average, &one, x, in, &zero, y, out),
               "pool");
}

} // namespace thc
