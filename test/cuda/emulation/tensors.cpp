#include "tensors.h"

namespace emulation {
namespace {

Tensor padded(cudnnDataType_t type, int dim, const int *size, const int *stride) {
  if (dim < 4 || dim > 5 || (type != CUDNN_DATA_FLOAT && type != CUDNN_DATA_DOUBLE)) return {};
  Tensor x = {type, dim, {1, 1, 1, 1, 1}};
  for (int d = 0; d < dim; d++) {
    int own = d < 2 ? d : d + 5 - dim;
    x.size[own] = size[d], x.stride[own] = stride[d];
  }
  return x;
}

std::array<int, 5> packedStrides(const Tensor &x, cudnnTensorFormat_t format) {
  std::array<int, 5> stride = {};
  int step = 1;
  for (int d :
       format == CUDNN_TENSOR_NCHW ? std::array{4, 3, 2, 1, 0} : std::array{1, 4, 3, 2, 0}) {
    stride[d] = d == 2 && x.dim == 4 ? 0 : step;
    step *= x.size[d];
  }
  return stride;
}

} // namespace

bool Tensor::isPacked(cudnnTensorFormat_t format) const {
  return stride == packedStrides(*this, format);
}

Tensor Tensor::at(const void *address) const {
  size_t extent = 1;
  for (int d = 0; d < 5; d++) extent += (size_t)(size[d] - 1) * stride[d];
  if (!onDevice(address, extent * (type == CUDNN_DATA_FLOAT ? sizeof(float) : sizeof(double))))
    fatal("a tensor for cuDNN goes out of bounds");
  if ((uintptr_t)address % 16 != 0) fatal("a tensor for cuDNN is misaligned");
  return {type, dim, size, stride, (void *)address};
}

std::vector<int64_t> Tensor::plane() const {
  std::vector<int64_t> offsets;
  for (int64_t i = 0; i < size[2]; i++)
    for (int64_t j = 0; j < size[3]; j++)
      for (int64_t k = 0; k < size[4]; k++)
        offsets.push_back(i * stride[2] + j * stride[3] + k * stride[4]);
  return offsets;
}

void Tensor::blend(int64_t i, double value, double alpha, double beta) const {
  value = beta == 0 ? alpha * value : alpha * value + beta * get(i);
  if (type == CUDNN_DATA_FLOAT)
    ((float *)data)[i] = (float)value;
  else
    ((double *)data)[i] = value;
}

Tensor read(cudnnTensorDescriptor_t descriptor) {
  cudnnDataType_t type;
  int dim, size[CUDNN_DIM_MAX], stride[CUDNN_DIM_MAX];
  if (cudnnGetTensorNdDescriptor(descriptor, CUDNN_DIM_MAX, &type, &dim, size, stride)) return {};
  return padded(type, dim, size, stride);
}

Tensor read(cudnnFilterDescriptor_t descriptor) {
  cudnnDataType_t type;
  cudnnTensorFormat_t format;
  int dim, size[CUDNN_DIM_MAX];
  if (cudnnGetFilterNdDescriptor(descriptor, CUDNN_DIM_MAX, &type, &format, &dim, size)) return {};
  Tensor filter = padded(type, dim, size, size);
  filter.stride = packedStrides(filter, format);
  return filter;
}

void Windows::visit(const Tensor &x, const Tensor &y,
                    const std::function<void(int, int, int)> &f) const {
  for (int tap = 0; tap < size[0] * size[1] * size[2]; tap++)
    for (int out = 0; out < y.size[2] * y.size[3] * y.size[4]; out++) {
      int in = 0, step = 1;
      bool inside = true;
      for (int d = 2, t = tap, o = out; d >= 0; t /= size[d], o /= y.size[2 + d], d--) {
        int at = o % y.size[2 + d] * stride[d] - padding[d] + t % size[d] * dilation[d];
        inside = inside && at >= 0 && at < x.size[2 + d];
        in += at * step;
        step *= x.size[2 + d];
      }
      if (inside) f(tap, in, out);
    }
}

cudnnStatus_t submit(cudnnHandle_t handle, std::function<void()> work) {
  if (handle->device != currentDevice()) fatal("a cuDNN handle is used on another device");
  return submit(handle->stream, std::move(work)) ? CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH
                                                 : CUDNN_STATUS_SUCCESS;
}

} // namespace emulation

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  *handle = new cudnnContext{emulation::currentDevice()};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}
