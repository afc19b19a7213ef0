/* Stands in for cuDNN's average pooling. */
#include "tensors.h"

using namespace emulation;
using TensorOf = cudnnTensorDescriptor_t;

namespace {

void average(const Tensor &x, const Tensor &y, const Windows &windows, bool countPadding,
             bool backward, double alpha, double beta) {
  std::vector<int64_t> inPlane = x.plane(), outPlane = y.plane();
  std::vector<int> divisors(outPlane.size(),
                            countPadding ? windows.size[0] * windows.size[1] * windows.size[2] : 0);
  std::vector<std::array<int, 2>> terms;
  windows.visit(x, y, [&](int, int in, int out) {
    terms.push_back({in, out});
    divisors[out] += !countPadding;
  });
  const Tensor &result = backward ? x : y;
  const std::vector<int64_t> &plane = backward ? inPlane : outPlane;
  for (int n = 0; n < x.size[0]; n++)
    for (int c = 0; c < x.size[1]; c++) {
      std::vector<double> sums(plane.size());
      for (auto [in, out] : terms)
        sums[backward ? in : out] += (backward ? y.get(y.planeAt(n, c) + outPlane[out])
                                               : x.get(x.planeAt(n, c) + inPlane[in])) /
                                     divisors[out];
      for (size_t i = 0; i < plane.size(); i++)
        result.blend(result.planeAt(n, c) + plane[i], sums[i], alpha, beta);
    }
}

cudnnStatus_t pool(cudnnHandle_t handle, cudnnPoolingDescriptor_t how, TensorOf xDesc,
                   const void *xData, TensorOf yDesc, const void *yData, const void *alpha,
                   const void *beta, bool backward) {
  Tensor x = read(xDesc), y = read(yDesc);
  int dims, window[3], padding[3], stride[3], size[5];
  cudnnPoolingMode_t mode;
  cudnnNanPropagation_t nan;
  Windows windows;
  REQUIRE(x.dim > 0 && x.fits(y) && x.size[0] == y.size[0] && x.size[1] == y.size[1], BAD_PARAM);
  REQUIRE(!cudnnGetPoolingNdDescriptor(how, 3, &mode, &nan, &dims, window, padding, stride) &&
              dims == x.dim - 2 && !cudnnGetPoolingNdForwardOutputDim(how, xDesc, x.dim, size),
          BAD_PARAM);
  for (int d = 0, own = 3 - dims; d < dims; d++, own++) {
    REQUIRE(size[2 + d] == y.size[2 + own], BAD_PARAM);
    windows.size[own] = window[d], windows.stride[own] = stride[d],
    windows.padding[own] = padding[d];
  }
  bool countPadding = mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
  if (!countPadding && mode != CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING)
    fatal("only averages are emulated");
  /* cuDNN may turn a layout down, and this one has THC show that it copes. */
  REQUIRE(x.stride[4] == 1 || x.dim == 4, NOT_SUPPORTED);
  return submit(handle,
                [=, in = x.at(xData), out = y.at(yData), a = x.factor(alpha), b = x.factor(beta)] {
                  average(in, out, windows, countPadding, backward, a, b);
                });
}

} // namespace

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t how,
                                  const void *alpha, TensorOf xDesc, const void *x,
                                  const void *beta, TensorOf yDesc, void *y) {
  return pool(handle, how, xDesc, x, yDesc, y, alpha, beta, false);
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t how,
                                   const void *alpha, TensorOf yDesc, const void *, TensorOf dyDesc,
                                   const void *dy, TensorOf xDesc, const void *, const void *beta,
                                   TensorOf dxDesc, void *dx) {
  for (auto [value, gradient] : {std::pair{read(xDesc), read(dxDesc)}, {read(yDesc), read(dyDesc)}})
    REQUIRE(value.fits(gradient) && value.size == gradient.size && value.stride == gradient.stride,
            BAD_PARAM);
  return pool(handle, how, dxDesc, dx, dyDesc, dy, alpha, beta, true);
}
