#include "cpu/narrow/convert.h"

#include "cpu/typed/vector.h"

/* Whole vectors of halves, where the processor converts those itself. These return how many. */

static int64_t widenHalves(float *to, const uint16_t *from, int64_t count) {
  int64_t i = 0;
#ifdef __F16C__
  for (; i + 8 <= count; i += 8)
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(from + i))));
#endif
  return (void)to, (void)from, (void)count, i;
}

static int64_t narrowHalves(uint16_t *to, const float *from, int64_t count) {
  int64_t i = 0;
#ifdef __F16C__
  for (; i + 8 <= count; i += 8)
    _mm_storeu_si128((__m128i *)(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
#endif
  return (void)to, (void)from, (void)count, i;
}

void TYPED(widen)(float *to, const uint16_t *from, int64_t stride, int64_t count, THDtype dtype) {
  if (stride == 0) {
    float value = TH_widenBits(dtype, *from);
    for (int64_t i = 0; i < count; i++) to[i] = value;
  } else if (stride != 1) {
    for (int64_t i = 0; i < count; i++) to[i] = TH_widenBits(dtype, from[i * stride]);
  } else if (dtype == TH_HALF) {
    for (int64_t i = widenHalves(to, from, count); i < count; i++) to[i] = TH_widenHalf(from[i]);
  } else {
    for (int64_t i = 0; i < count; i++) to[i] = TH_widenBFloat16(from[i]);
  }
}

void TYPED(narrow)(uint16_t *to, int64_t stride, const float *from, int64_t count, THDtype dtype) {
  if (stride != 1)
    for (int64_t i = 0; i < count; i++) to[i * stride] = TH_narrowBits(dtype, from[i]);
  else if (dtype == TH_HALF)
    for (int64_t i = narrowHalves(to, from, count); i < count; i++) to[i] = TH_narrowHalf(from[i]);
  else
    for (int64_t i = 0; i < count; i++) to[i] = TH_narrowBFloat16(from[i]);
}
