#include "runtime/work.h"

#include <utility>

#include "core/storage.h"
#include "kernels/kernels.h"

namespace thc {

Work::Work(THDevice on) : device(on), stream(currentStream(on)) { activate(device); }

Work::~Work() {
  while (count > 0) giveBack(blocks[--count]);
}

bool Work::finish() const {
  if (TH_failed()) return false;
  return !THC_switch(THC_BLOCKING) || captureOn(device) || wait(device);
}

THStorage *Work::take(int64_t bytes) {
  if (TH_failed() || bytes == 0) return nullptr;
  if (count == MOST_BLOCKS)
    return TH_setError(TH_INVALID, "a kernel has too many buffers"), nullptr;
  THStorage *storage = takeWorkspace(device, bytes);
  if (storage) blocks[count++] = storage;
  return storage;
}

THTensor Work::tensor(THDtype dtype, const THShape &shape) {
  THTensor layout = contiguousLayout(shape);
  layout.dtype = dtype;
  return tensorLike(layout);
}

THTensor Work::tensorLike(const THTensor &dense) {
  THTensor x = dense;
  x.storage = take(TH_count(&x) * TH_dtypeSize(x.dtype));
  x.offset = 0;
  x.device = device;
  return x;
}

THTensor Work::contiguous(const THTensor &x) { return laidOutLike(x, contiguousLayout(x.shape)); }

THTensor Work::computed(const THTensor &x) {
  if (!TH_isNarrow(x.dtype)) return contiguous(x);
  THTensor wide = tensor(TH_computedType(x.dtype), x.shape);
  copy(&wide, &x);
  return wide;
}

THTensor Work::laidOutLike(const THTensor &x, const THTensor &dense) {
  THTensor result = x;
  memcpy(result.stride, dense.stride, x.dim * sizeof *x.stride);
  if (TH_sameLayout(&x, &result)) return result;
  result = tensorLike(result);
  copy(&result, &x);
  return result;
}

void *addressOf(const THTensor *x) {
  if (!x || !x->storage) return nullptr;
  TH_noteUse(x->storage);
  return TH_bytes(x);
}

THShape shapeOf(std::initializer_list<int64_t> sizes) {
  THShape shape = {};
  for (int64_t size : sizes) shape.size[shape.dim++] = size;
  return shape;
}

THTensor contiguousLayout(const THShape &shape) {
  THTensor x = {};
  x.shape = shape;
  for (int64_t d = x.dim - 1, stride = 1; d >= 0; stride *= x.size[d--]) x.stride[d] = stride;
  return x;
}

THTensor channelsLastLayout(const THShape &shape) {
  THTensor x = contiguousLayout(shape);
  x.stride[1] = 1;
  for (int d = 2; d < x.dim; d++) x.stride[d] *= x.size[1];
  return x;
}

THTensor reshaped(const THTensor &x, const THShape &shape) {
  THTensor view = contiguousLayout(shape);
  view.storage = x.storage;
  view.offset = x.offset;
  view.dtype = x.dtype;
  view.device = x.device;
  return view;
}

THTensor narrowed(THTensor x, int dim, int64_t start, int64_t length) {
  x.offset += start * x.stride[dim];
  x.size[dim] = length;
  return x;
}

THTensor transposed(THTensor x, int a, int b) {
  std::swap(x.size[a], x.size[b]);
  std::swap(x.stride[a], x.stride[b]);
  return x;
}

THTensor alongChannels(const THTensor &vector, int dim) {
  THTensor x = vector;
  for (x.dim = 0; x.dim < dim; x.dim++) x.size[x.dim] = x.stride[x.dim] = 1;
  x.size[1] = vector.size[0], x.stride[1] = vector.stride[0];
  return x;
}

THTensor indexAlong(const THShape &shape, int dim) {
  THTensor x = {};
  x.shape = shape;
  x.stride[dim] = 1;
  return x;
}

} // namespace thc
