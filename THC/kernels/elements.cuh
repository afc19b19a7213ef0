/* How a kernel reaches elements of type T: it reads them from a Source<T> and writes them to a
 * Target<T>, as values of Computed<T>. Those are plain pointers, but for a narrow type they widen
 * and round on the way. They know which narrow type theirs is, and every thread agrees on that. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/launch.cuh"

namespace thc {

static_assert(TH_NARROW_TYPES == (1 << TH_HALF | 1 << TH_BFLOAT16), "Format knows only these");

template <typename To, typename From>
INLINE To sameBits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/* The bits of a narrow type. Each way to them rounds once, to the nearest and a tie to even. */
struct Format {
  THDtype dtype;

  INLINE float widen(uint16_t bits) const {
    return dtype == TH_HALF ? __half2float(__half_raw{bits})
                            : sameBits<float>((uint32_t)bits << 16);
  }

  INLINE uint16_t narrow(float value) const {
    return dtype == TH_HALF ? __half_raw(__float2half_rn(value)).x
                            : __nv_bfloat16_raw(__float2bfloat16_rn(value)).x;
  }

  /* Two at once take a fraction of the time. */
  INLINE uint32_t narrow(float low, float high) const {
    return dtype == TH_HALF
               ? sameBits<uint32_t>(__half2_raw(__floats2half2_rn(low, high)))
               : sameBits<uint32_t>(__nv_bfloat162_raw(__floats2bfloat162_rn(low, high)));
  }

  INLINE uint16_t narrow(double value) const {
    return dtype == TH_HALF ? __half_raw(__double2half(value)).x
                            : __nv_bfloat16_raw(__double2bfloat16(value)).x;
  }

  INLINE uint16_t narrow(int64_t value) const {
    return dtype == TH_HALF ? __half_raw(__ll2half_rn(value)).x
                            : __nv_bfloat16_raw(__ll2bfloat16_rn(value)).x;
  }
};

struct NarrowSource {
  const uint16_t *bits;
  Format format;

  INLINE float operator[](int64_t i) const { return format.widen(bits[i]); }
  INLINE NarrowSource operator+(int64_t i) const { return {bits + i, format}; }
  INLINE explicit operator bool() const { return bits; }
};

struct NarrowTarget {
  uint16_t *bits;
  Format format;

  struct Place {
    uint16_t *bits;
    Format format;

    template <typename Value>
    INLINE void operator=(Value value) const {
      *bits = format.narrow(value);
    }
  };

  INLINE Place operator[](int64_t i) const { return {bits + i, format}; }
  INLINE explicit operator bool() const { return bits; }
};

template <typename T>
using Source = std::conditional_t<std::is_same_v<T, Narrow>, NarrowSource, const T *>;
template <typename T>
using Target = std::conditional_t<std::is_same_v<T, Narrow>, NarrowTarget, T *>;

/* The elements of a tensor whose type is known only at run time. */
struct Untyped {
  void *data;
  THDtype dtype;

  /* x may be NULL, and then so is the pointer. */
  static Untyped of(const THTensor *x) { return {addressOf(x), x ? x->dtype : TH_DTYPE_COUNT}; }

  template <typename T>
  __host__ __device__ Source<T> source() const {
    if constexpr (std::is_same_v<T, Narrow>)
      return {(const uint16_t *)data, {dtype}};
    else
      return (const T *)data;
  }

  template <typename T>
  __host__ __device__ Target<T> target() const {
    if constexpr (std::is_same_v<T, Narrow>)
      return {(uint16_t *)data, {dtype}};
    else
      return (T *)data;
  }
};

template <typename T>
Source<T> sourceOf(const THTensor *x) {
  return Untyped::of(x).source<T>();
}

template <typename T>
Target<T> targetOf(const THTensor *x) {
  return Untyped::of(x).target<T>();
}

} // namespace thc
