/* The arithmetic of cuDNN's three convolutions. */
#include <cblas.h>

#include <array>

#include "descriptors.h"

namespace emulation {
namespace {

int64_t planeOf(const Tensor &x) {
  int64_t count = 1;
  for (size_t d = 2; d < x.size.size(); d++) count *= x.size[d];
  return count;
}

/* For each tap of each window that falls inside a plane of x, the row-major numbers of the tap, of
 * the element and of the window. */
std::vector<std::array<int64_t, 3>> termsOf(const Descriptor &window, const Tensor &y,
                                            const Tensor &x, const Tensor &weight) {
  auto stride = window.all<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
       before = window.all<int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
       after = window.all<int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
       dilation = window.all<int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  for (size_t d = 0; d < stride.size(); d++) {
    int64_t room = x.size[2 + d] + before[d] + after[d] - (weight.size[2 + d] - 1) * dilation[d];
    if (y.size[2 + d] != (room - 1) / stride[d] + 1) fatal("a convolution's sizes do not fit");
  }
  std::vector<std::array<int64_t, 3>> terms;
  for (int64_t tap = 0, taps = planeOf(weight), windows = planeOf(y); tap < taps; tap++)
    for (int64_t out = 0; out < windows; out++) {
      int64_t in = 0, step = 1, t = tap, o = out;
      bool inside = true;
      for (int d = (int)stride.size() - 1; d >= 0; d--) {
        int64_t at =
            o % y.size[2 + d] * stride[d] - before[d] + t % weight.size[2 + d] * dilation[d];
        inside = inside && at >= 0 && at < x.size[2 + d];
        in += at * step;
        step *= x.size[2 + d], t /= weight.size[2 + d], o /= y.size[2 + d];
      }
      if (inside) terms.push_back({tap, in, out});
    }
  return terms;
}

} // namespace

bool Convolution::read(const Descriptor &operation) {
  auto factor = [&](cudnnBackendAttributeName_t name) {
    return operation.bytes.at(name).size() == sizeof(float) ? operation.one<float>(name)
                                                            : operation.one<double>(name);
  };
#define READ(WRITES, KIND, PASS, Y, X, W)                                          \
  if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_##KIND##_DESCRIPTOR) { \
    *this = {WRITES,                                                               \
             {&operation[CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##Y],           \
              &operation[CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##X],           \
              &operation[CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##W]},          \
             &operation[CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_CONV_DESC],      \
             factor(CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_ALPHA),              \
             factor(CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_BETA)};              \
    return true;                                                                   \
  }
  READ(Y, FORWARD, FORWARD, Y, X, W)
  READ(X, BACKWARD_DATA, BWD_DATA, DY, DX, W)
  READ(WEIGHT, BACKWARD_FILTER, BWD_FILTER, DY, X, DW)
#undef READ
  return false;
}

Values Convolution::compute(std::vector<Values> operands) const {
  Tensor out(*tensors[Y]), in(*tensors[X]), weight(*tensors[WEIGHT]);
  if (window->one<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) !=
      CUDNN_CROSS_CORRELATION)
    fatal("only cross-correlation is emulated");
  operands[pass].assign(Tensor(*tensors[pass]).offsets().size(), 0);
  auto terms = termsOf(*window, out, in, weight);
  int inPlane = planeOf(in), taps = planeOf(weight), outPlane = planeOf(out);
  int channels = weight.size[1], groups = in.size[1] / channels;
  int filters = weight.size[0] / groups, depth = channels * taps;
  Values columns((size_t)depth * outPlane); /* a window in each */
  for (int64_t i = 0; i < in.size[0] * groups; i++) {
    double *x = &operands[X][i * channels * inPlane], *y = &operands[Y][i * filters * outPlane];
    double *w = &operands[WEIGHT][i % groups * filters * depth], *u = columns.data();
    if (pass == X)
      cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, depth, outPlane, filters, 1, w, depth, y,
                  outPlane, 0, u, outPlane);
    for (int64_t c = 0; c < channels; c++)
      for (auto [tap, from, to] : terms) {
        double &element = x[c * inPlane + from], &unfolded = u[(c * taps + tap) * outPlane + to];
        pass == X ? element += unfolded : unfolded = element;
      }
    if (pass == Y)
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, filters, outPlane, depth, 1, w, depth,
                  u, outPlane, 0, y, outPlane);
    if (pass == WEIGHT)
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, filters, depth, outPlane, 1, y, outPlane,
                  u, outPlane, 1, w, depth);
  }
  return operands[pass];
}

} // namespace emulation
