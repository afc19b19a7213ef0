/* What the stand-ins for cuDNN share. They replace only the calls that need a device: descriptors
 * are those of the real library, which checks them, and are read back from it. */
#pragma once

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <cudnn.h>

#include <array>
#include <vector>

#include "emulation.h"

struct cudnnContext {
  int device;
  cudaStream_t stream;
};

#define REQUIRE(condition, status) \
  if (!(condition)) return CUDNN_STATUS_##status

namespace emulation {

/* A described tensor. Its spatial dimensions are padded to three, at the front. */
struct Tensor {
  cudnnDataType_t type;
  int dim;
  std::array<int, 5> size, stride;
  void *data;

  bool isPacked(cudnnTensorFormat_t format) const;
  bool fits(const Tensor &other) const { return type == other.type && dim == other.dim; }

  /* Ends the process unless the elements lie on the current device, aligned to 16 bytes. */
  Tensor at(const void *address) const;

  /* The offsets of a plane's elements, in row-major order. */
  std::vector<int64_t> plane() const;
  int64_t planeAt(int n, int c) const { return (int64_t)n * stride[0] + (int64_t)c * stride[1]; }

  double get(int64_t i) const {
    return type == CUDNN_DATA_FLOAT ? ((float *)data)[i] : ((double *)data)[i];
  }

  /* The prior value is not read where beta is 0. */
  void blend(int64_t i, double value, double alpha = 1, double beta = 0) const;

  /* A factor, which has the tensor's type. */
  double factor(const void *address) const {
    return type == CUDNN_DATA_FLOAT ? *(const float *)address : *(const double *)address;
  }
};

/* `dim` is 0 if the descriptor is not one of float or double in four or five dimensions. */
Tensor read(cudnnTensorDescriptor_t descriptor);
Tensor read(cudnnFilterDescriptor_t descriptor);

/* Windows over three dimensions. */
struct Windows {
  std::array<int, 3> size{1, 1, 1}, stride{1, 1, 1}, padding{}, dilation{1, 1, 1};

  /* Calls f(tap, in, out) for each tap of each window that falls inside a plane of x, with the
   * row-major numbers of the tap, of the element and of the window. */
  void visit(const Tensor &x, const Tensor &y, const std::function<void(int, int, int)> &f) const;
};

cudnnStatus_t submit(cudnnHandle_t handle, std::function<void()> work);

} // namespace emulation
