/* Stands in for cuDNN's spatial batch normalisation. */
#include <cmath>

#include "tensors.h"

using namespace emulation;
using TensorOf = cudnnTensorDescriptor_t;

namespace {

cudnnStatus_t check(cudnnBatchNormMode_t mode, const Tensor &x, const Tensor &y,
                    const Tensor &vector, double epsilon) {
  REQUIRE(x.dim > 0 && x.fits(y) && x.fits(vector) && x.size == y.size, BAD_PARAM);
  REQUIRE((vector.size == std::array{1, x.size[1], 1, 1, 1}) && vector.stride[1] == 1, BAD_PARAM);
  REQUIRE(epsilon >= CUDNN_BN_MIN_EPSILON, BAD_PARAM);
  REQUIRE(mode == CUDNN_BATCHNORM_SPATIAL && x.stride == y.stride, NOT_SUPPORTED);
  REQUIRE(x.isPacked(CUDNN_TENSOR_NCHW) || x.isPacked(CUDNN_TENSOR_NHWC), NOT_SUPPORTED);
  return CUDNN_STATUS_SUCCESS;
}

/* Calls f(c, offsets) with the offsets of each channel's elements. */
void forEachChannel(const Tensor &x,
                    const std::function<void(int, const std::vector<int64_t> &)> &f) {
  std::vector<int64_t> plane = x.plane(), offsets;
  for (int c = 0; c < x.size[1]; c++, offsets.clear()) {
    for (int n = 0; n < x.size[0]; n++)
      for (int64_t at : plane) offsets.push_back(x.planeAt(n, c) + at);
    f(c, offsets);
  }
}

/* `spread` is the variance, or if it is measured, 1 / sqrt(variance + epsilon). */
cudnnStatus_t normalise(cudnnHandle_t handle, const void *alpha, const void *beta, Tensor x,
                        Tensor y, Tensor scale, Tensor bias, Tensor means, Tensor spread,
                        double epsilon, bool measuring) {
  if (x.data == y.data) fatal("cuDNN does not promise to normalise in place");
  return submit(handle, [=, a = x.factor(alpha), b = x.factor(beta)] {
    forEachChannel(x, [&](int c, const std::vector<int64_t> &offsets) {
      if (measuring) {
        double mean = 0, variance = 0, count = offsets.size();
        for (int64_t i : offsets) mean += x.get(i) / count;
        for (int64_t i : offsets) variance += (x.get(i) - mean) * (x.get(i) - mean) / count;
        means.blend(c, mean);
        spread.blend(c, 1 / sqrt(variance + epsilon));
      }
      double inverse = measuring ? spread.get(c) : 1 / sqrt(spread.get(c) + epsilon);
      for (int64_t i : offsets)
        y.blend(i, scale.get(c) * (x.get(i) - means.get(c)) * inverse + bias.get(c), a, b);
    });
  });
}

} // namespace

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    TensorOf xDesc, const void *x, TensorOf yDesc, void *y, TensorOf vectorDesc, const void *scale,
    const void *bias, double, void *runningMean, void *runningVariance, double epsilon,
    void *savedMean, void *savedInverse) {
  Tensor in = read(xDesc), out = read(yDesc), v = read(vectorDesc);
  if (cudnnStatus_t status = check(mode, in, out, v, epsilon)) return status;
  REQUIRE(scale && bias && !runningMean == !runningVariance && !savedMean == !savedInverse,
          BAD_PARAM);
  if (runningMean || !savedMean) fatal("only the saved statistics are emulated");
  return normalise(handle, alpha, beta, in.at(x), out.at(y), v.at(scale), v.at(bias),
                   v.at(savedMean), v.at(savedInverse), epsilon, true);
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    TensorOf xDesc, const void *x, TensorOf yDesc, void *y, TensorOf vectorDesc, const void *scale,
    const void *bias, const void *mean, const void *variance, double epsilon) {
  Tensor in = read(xDesc), out = read(yDesc), v = read(vectorDesc);
  if (cudnnStatus_t status = check(mode, in, out, v, epsilon)) return status;
  REQUIRE(scale && bias && mean && variance, BAD_PARAM);
  return normalise(handle, alpha, beta, in.at(x), out.at(y), v.at(scale), v.at(bias), v.at(mean),
                   v.at(variance), epsilon, false);
}

cudnnStatus_t cudnnBatchNormalizationBackward(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                              const void *alphaData, const void *betaData,
                                              const void *alphaParameter, const void *betaParameter,
                                              TensorOf xDesc, const void *xData, TensorOf dyDesc,
                                              const void *dyData, TensorOf dxDesc, void *dxData,
                                              TensorOf vectorDesc, const void *scaleData,
                                              void *dScaleData, void *dBiasData, double epsilon,
                                              const void *savedMean, const void *savedInverse) {
  Tensor v = read(vectorDesc);
  for (TensorOf other : {dyDesc, dxDesc})
    if (cudnnStatus_t status = check(mode, read(xDesc), read(other), v, epsilon)) return status;
  REQUIRE(scaleData && dScaleData && dBiasData && !savedMean == !savedInverse, BAD_PARAM);
  if (dxData == dyData) fatal("cuDNN does not promise to normalise in place");
  Tensor x = read(xDesc).at(xData), dy = read(dyDesc).at(dyData), dx = read(dxDesc).at(dxData);
  Tensor scale = v.at(scaleData), dScale = v.at(dScaleData), dBias = v.at(dBiasData);
  Tensor mean = v.at(savedMean), inverse = v.at(savedInverse);
  std::array<double, 4> f = {x.factor(alphaData), x.factor(betaData), x.factor(alphaParameter),
                             x.factor(betaParameter)};
  return submit(handle, [=] {
    forEachChannel(x, [&](int c, const std::vector<int64_t> &offsets) {
      auto normal = [&](int64_t i) { return (x.get(i) - mean.get(c)) * inverse.get(c); };
      double sum = 0, dot = 0, count = offsets.size();
      for (int64_t i : offsets) sum += dy.get(i), dot += dy.get(i) * normal(i);
      for (int64_t i : offsets)
        dx.blend(i, scale.get(c) * inverse.get(c) * (dy.get(i) - (sum + normal(i) * dot) / count),
                 f[0], f[1]);
      dScale.blend(c, dot, f[2], f[3]);
      dBias.blend(c, sum, f[2], f[3]);
    });
  });
}
