/* One call of a back-end entry: its stream and its workspace.
 *
 *   Work work(out->device);
 *   THTensor packed = work.contiguous(*x);
 *   launch(work, ...);
 *   return work.finish();
 *
 * After a failure, memory is NULL and launches do nothing, so the steps need no checks between
 * them. Take all memory before the first write to a result: an op that runs out may be retried. */
#pragma once

#include <initializer_list>

#include "runtime/runtime.h"

namespace thc {

/* The address of the first element, or NULL if there is no tensor. Every address that a kernel gets
 * comes from here, which tells the allocator of its use. */
void *addressOf(const THTensor *x);

template <typename T>
T *dataOf(const THTensor *x) {
  return (T *)addressOf(x);
}

class Work {
 public:
  explicit Work(THDevice on);
  Work(const Work &) = delete;
  Work &operator=(const Work &) = delete;

  /* The workspace goes back to the stream's cache, where only later work can get at it. */
  ~Work();

  /* Returns whether the thread is free of errors, which is what an entry returns. */
  bool finish() const;

  /* Workspace, not initialised. */
  template <typename T>
  T *array(int64_t count) {
    THStorage *storage = take(count * (int64_t)sizeof(T));
    return storage ? (T *)storage->data : nullptr;
  }
  THTensor tensor(THDtype dtype, const THShape &shape);
  THTensor tensorLike(const THTensor &dense);

  /* x itself if it is so already, or else a copy. Only the geometry of `dense` is used. */
  THTensor contiguous(const THTensor &x);
  THTensor laidOutLike(const THTensor &x, const THTensor &dense);

  /* x, contiguous and in the type of its arithmetic. It is for small tensors beside narrow ones. */
  THTensor computed(const THTensor &x);

  /* The elements of that, or NULL if there is no x. */
  template <typename T>
  const T *elements(const THTensor *x) {
    if (!x) return nullptr;
    THTensor packed = computed(*x);
    return dataOf<T>(&packed);
  }

  const THDevice device;
  const cudaStream_t stream;

 private:
  THStorage *take(int64_t bytes);

  enum { MOST_BLOCKS = 16 };
  THStorage *blocks[MOST_BLOCKS];
  int count = 0;
};

/* ---- Headers for kernels to read. They hold no references. ---- */

THShape shapeOf(std::initializer_list<int64_t> sizes);

/* The geometry of a dense tensor. In a loop, the offsets of a contiguous one are row-major
 * positions. */
THTensor contiguousLayout(const THShape &shape);
THTensor channelsLastLayout(const THShape &shape);

/* The elements of a contiguous x, under another shape. */
THTensor reshaped(const THTensor &x, const THShape &shape);

THTensor narrowed(THTensor x, int dim, int64_t start, int64_t length);
THTensor transposed(THTensor x, int a, int b);

/* The first element of each slice along `dim`. */
inline THTensor heads(const THTensor &x, int dim) { return narrowed(x, dim, 0, 1); }

/* A vector as (1, channels, 1, ...), in `dim` dimensions. */
THTensor alongChannels(const THTensor &vector, int dim);

/* Offsets that are the index along `dim` of a shape. */
THTensor indexAlong(const THShape &shape, int dim);

} // namespace thc
