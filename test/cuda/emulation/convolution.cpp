/* Stands in for cuDNN's convolutions. Its algorithms all compute alike, but differ as the real ones
 * do in what they support, in their workspace and in whether they are deterministic. */
#include <cblas.h>

#include <algorithm>
#include <cstring>

#include "tensors.h"

using namespace emulation;

namespace {

enum Pass { FORWARD, DATA, FILTER };

struct Problem {
  Pass pass;
  Tensor x, w, y;
  Windows windows;
  int groups;
  cudnnMathType_t math;
  cudnnStatus_t status;
};

cudnnStatus_t describe(Problem *p, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
                       cudnnConvolutionDescriptor_t how) {
  int dims, padding[3], stride[3], dilation[3], size[5];
  cudnnConvolutionMode_t mode;
  cudnnDataType_t type;
  REQUIRE(p->x.dim > 0 && p->x.fits(p->w) && p->x.fits(p->y), BAD_PARAM);
  REQUIRE(
      !cudnnGetConvolutionNdDescriptor(how, 3, &dims, padding, stride, dilation, &mode, &type) &&
          !cudnnGetConvolutionGroupCount(how, &p->groups) &&
          !cudnnGetConvolutionMathType(how, &p->math),
      BAD_PARAM);
  REQUIRE(dims == p->x.dim - 2 && p->x.size[1] == p->w.size[1] * p->groups &&
              p->w.size[0] % p->groups == 0,
          BAD_PARAM);
  REQUIRE(!cudnnGetConvolutionNdForwardOutputDim(how, x, w, p->x.dim, size), BAD_PARAM);
  REQUIRE(size[0] == p->y.size[0] && size[1] == p->y.size[1], BAD_PARAM);
  for (int d = 0, own = 3 - dims; d < dims; d++, own++) {
    REQUIRE(size[2 + d] == p->y.size[2 + own], BAD_PARAM);
    p->windows.size[own] = p->w.size[2 + own], p->windows.stride[own] = stride[d];
    p->windows.padding[own] = padding[d], p->windows.dilation[own] = dilation[d];
  }
  auto packed = [&](cudnnTensorFormat_t f) {
    return p->x.isPacked(f) && p->w.isPacked(f) && p->y.isPacked(f);
  };
  /* What cuDNN takes as channels-last depends on its version, so this takes little. */
  REQUIRE(packed(CUDNN_TENSOR_NCHW) ||
              (packed(CUDNN_TENSOR_NHWC) && type == CUDNN_DATA_FLOAT && dims == 2),
          NOT_SUPPORTED);
  REQUIRE(mode == CUDNN_CROSS_CORRELATION && type == p->x.type, NOT_SUPPORTED);
  return CUDNN_STATUS_SUCCESS;
}

Problem problemOf(Pass pass, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
                  cudnnConvolutionDescriptor_t how, cudnnTensorDescriptor_t y) {
  Problem p = {pass, read(x), read(w), read(y)};
  p.status = describe(&p, x, w, how);
  return p;
}

struct Algorithm {
  int number;
  size_t workspace;
  bool deterministic, dense; /* the second: whether it takes only unit strides and dilations */
  bool spreads = false;      /* whether a NaN in an input reaches every result */
};

/* Best first. One of each spreads errors, and two want more memory than a device has. */
const std::vector<Algorithm> ALGORITHMS[] = {
    {{CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, 0, true, true, true},
     {CUDNN_CONVOLUTION_FWD_ALGO_GEMM, 2 * DEVICE_BYTES, true, true},
     {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 5000, true, true},
     {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0, true, false}},
    {{CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, 0, true, true, true},
     {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, 0, false, false},
     {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, 3000, true, false}},
    {{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, 0, true, true, true},
     {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, 2 * DEVICE_BYTES, false, true},
     {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, 0, false, false},
     {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, 7000, true, false}}};

const Algorithm *find(const Problem &p, int number) {
  const std::array<int, 3> ones = {1, 1, 1};
  bool dense = p.windows.stride == ones && p.windows.dilation == ones;
  for (const Algorithm &algorithm : ALGORITHMS[p.pass])
    if (algorithm.number == number && (dense || !algorithm.dense)) return &algorithm;
  return nullptr;
}

template <typename Estimate>
cudnnStatus_t rank(const Problem &p, int room, int *count, Estimate *estimates) {
  EXCLUSIVELY;
  counts.rankings++;
  if (p.status) return p.status;
  REQUIRE(room > 0, BAD_PARAM);
  *count = std::min<int>(room, ALGORITHMS[p.pass].size());
  for (int i = 0; i < *count; i++) {
    const Algorithm &a = ALGORITHMS[p.pass][i];
    estimates[i] = {(decltype(Estimate::algo))a.number,
                    find(p, a.number) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED,
                    -1,
                    a.workspace,
                    a.deterministic ? CUDNN_DETERMINISTIC : CUDNN_NON_DETERMINISTIC,
                    p.math};
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t measure(const Problem &p, int number, size_t *bytes) {
  if (p.status) return p.status;
  REQUIRE(find(p, number), NOT_SUPPORTED);
  *bytes = find(p, number)->workspace;
  return CUDNN_STATUS_SUCCESS;
}

/* A tensor's elements in row-major order, or zeros if it is the result. */
std::vector<double> elementsOf(const Tensor &x, bool result, bool tf32) {
  std::vector<double> elements;
  std::vector<int64_t> plane = x.plane();
  for (int n = 0; n < x.size[0]; n++)
    for (int c = 0; c < x.size[1]; c++)
      for (int64_t at : plane) {
        double value = result ? 0 : x.get(x.planeAt(n, c) + at);
        elements.push_back(tf32 ? toTf32((float)value) : value);
      }
  return elements;
}

void compute(const Problem &p, double alpha, double beta, bool spreads) {
  bool tf32 = p.x.type == CUDNN_DATA_FLOAT && p.math != CUDNN_FMA_MATH;
  std::vector<double> xs = elementsOf(p.x, p.pass == DATA, tf32),
                      ws = elementsOf(p.w, p.pass == FILTER, tf32),
                      ys = elementsOf(p.y, p.pass == FORWARD, tf32);
  for (const std::vector<double> *input : {&xs, &ws, &ys})
    for (double value : *input) alpha += spreads ? 0 * value : 0;
  std::vector<std::array<int, 3>> terms;
  p.windows.visit(p.x, p.y, [&](int tap, int in, int out) { terms.push_back({tap, in, out}); });
  int inPlane = p.x.plane().size(), taps = p.w.plane().size(), outPlane = p.y.plane().size();
  int channels = p.w.size[1], filters = p.w.size[0] / p.groups, depth = channels * taps;
  std::vector<double> columns((size_t)depth * outPlane); /* a window in each */
  for (size_t i = 0; i < (size_t)p.x.size[0] * p.groups; i++) {
    double *x = &xs[i * channels * inPlane], *y = &ys[i * filters * outPlane];
    double *w = &ws[i % p.groups * filters * depth], *u = columns.data();
    if (p.pass == DATA)
      cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, depth, outPlane, filters, 1, w, depth, y,
                  outPlane, 0, u, outPlane);
    for (int c = 0; c < channels; c++)
      for (auto [tap, in, out] : terms) {
        double &element = x[c * inPlane + in], &unfolded = u[(c * taps + tap) * outPlane + out];
        p.pass == DATA ? element += unfolded : unfolded = element;
      }
    if (p.pass == FORWARD)
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, filters, outPlane, depth, 1, w, depth,
                  u, outPlane, 0, y, outPlane);
    if (p.pass == FILTER)
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, filters, depth, outPlane, 1, y, outPlane,
                  u, outPlane, 1, w, depth);
  }
  const Tensor &result = p.pass == FORWARD ? p.y : p.pass == DATA ? p.x : p.w;
  const double *value = (p.pass == FORWARD ? ys : p.pass == DATA ? xs : ws).data();
  std::vector<int64_t> plane = result.plane();
  for (int n = 0; n < result.size[0]; n++)
    for (int c = 0; c < result.size[1]; c++)
      for (int64_t at : plane) result.blend(result.planeAt(n, c) + at, *value++, alpha, beta);
}

cudnnStatus_t run(cudnnHandle_t handle, Problem p, const void *x, const void *w, const void *y,
                  int number, void *workspace, size_t bytes, const void *alpha, const void *beta) {
  EXCLUSIVELY;
  size_t needed;
  if (cudnnStatus_t status = measure(p, number, &needed)) return status;
  REQUIRE(bytes >= needed && (needed == 0 || onDevice(workspace, bytes)), BAD_PARAM);
  p.x = p.x.at(x), p.w = p.w.at(w), p.y = p.y.at(y);
  counts.unrepeatable += !find(p, number)->deterministic;
  return submit(handle, [=, scale = p.x.factor(alpha), kept = p.x.factor(beta)] {
    if (needed > 0) memset(workspace, 0xff, needed);
    compute(p, scale, kept, find(p, number)->spreads);
  });
}

using TensorOf = cudnnTensorDescriptor_t;
using FilterOf = cudnnFilterDescriptor_t;
using How = cudnnConvolutionDescriptor_t;

} // namespace

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t, TensorOf x, FilterOf w, How how,
                                                     TensorOf y, int room, int *count,
                                                     cudnnConvolutionFwdAlgoPerf_t *estimates) {
  return rank(problemOf(FORWARD, x, w, how, y), room, count, estimates);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t, FilterOf w, TensorOf y, How how, TensorOf x, int room, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *estimates) {
  return rank(problemOf(DATA, x, w, how, y), room, count, estimates);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t, TensorOf x, TensorOf y, How how, FilterOf w, int room, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *estimates) {
  return rank(problemOf(FILTER, x, w, how, y), room, count, estimates);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, TensorOf x, FilterOf w,
                                                      How how, TensorOf y,
                                                      cudnnConvolutionFwdAlgo_t algorithm,
                                                      size_t *bytes) {
  return measure(problemOf(FORWARD, x, w, how, y), algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t, FilterOf w, TensorOf y,
                                                           How how, TensorOf x,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm,
                                                           size_t *bytes) {
  return measure(problemOf(DATA, x, w, how, y), algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t, TensorOf x, TensorOf y, How how, FilterOf w,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *bytes) {
  return measure(problemOf(FILTER, x, w, how, y), algorithm, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha, TensorOf xDesc,
                                      const void *x, FilterOf wDesc, const void *w, How how,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t bytes, const void *beta, TensorOf yDesc, void *y) {
  return run(handle, problemOf(FORWARD, xDesc, wDesc, how, yDesc), x, w, y, algorithm, workspace,
             bytes, alpha, beta);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha, FilterOf wDesc,
                                           const void *w, TensorOf yDesc, const void *y, How how,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace,
                                           size_t bytes, const void *beta, TensorOf xDesc,
                                           void *x) {
  return run(handle, problemOf(DATA, xDesc, wDesc, how, yDesc), x, w, y, algorithm, workspace,
             bytes, alpha, beta);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             TensorOf xDesc, const void *x, TensorOf yDesc,
                                             const void *y, How how,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void *workspace, size_t bytes, const void *beta,
                                             FilterOf wDesc, void *w) {
  return run(handle, problemOf(FILTER, xDesc, wDesc, how, yDesc), x, w, y, algorithm, workspace,
             bytes, alpha, beta);
}
