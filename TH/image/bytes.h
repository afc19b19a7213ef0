/* What the functions of TH/augment.h share: contiguous pictures of bytes, and the inner loops. */
#pragma once

#include "TH/augment.h"
#include "image/planes.h"

/* Checks that x is a picture of bytes, and opens it, or a contiguous copy of it. */
bool THBytes_open(THScope *s, THPlanes *planes, THTensor *x);

/* Opens x as `from`, and a new picture of the same size as `to`. Returns the latter. */
THTensor *THBytes_openPair(THScope *s, THPlanes *from, THPlanes *to, THTensor *x);

static inline uint8_t *THBytes_plane(const THPlanes *planes, int64_t channel) {
  return (uint8_t *)THPlanes_row(planes, channel, 0);
}

static inline int64_t THBytes_area(const THPlanes *planes) {
  return planes->height * planes->width;
}

/* Each row of a resized plane is a weighted sum of `taps` consecutive rows of the source. */
typedef struct THFilterBank {
  int64_t rows, mostTaps;
  int32_t *first, *taps;
  int32_t *weights; /* rows x mostTaps, with TH_WEIGHT_BITS after the point */
} THFilterBank;

enum { TH_WEIGHT_BITS = 22 };

/* An affine map reads planes whose outermost pixels have been repeated this many times. */
enum { TH_AFFINE_BORDER = 2 };

typedef struct THAffineMap {
  const uint8_t *bordered; /* all the channels */
  const double *matrix;
  const uint8_t *fill;
  THInterpolation interpolation;
} THAffineMap;

/* One build of kernels/pixels.c. Planes are contiguous, and results overlap no input. */
typedef struct THPixelKernels {
  void (*transpose)(uint8_t *to, const uint8_t *from, int64_t rows, int64_t columns);
  void (*filterRows)(uint8_t *to, const uint8_t *from, int64_t width, const THFilterBank *bank);
  void (*affine)(const THPlanes *to, const THAffineMap *map);
  void (*mirror)(uint8_t *to, const uint8_t *from, int64_t rows, int64_t width);
  void (*smooth)(uint8_t *to, const uint8_t *from, int64_t height, int64_t width);

  /* Moves `to` towards `from`, and beyond it for a factor above 1. */
  void (*blend)(uint8_t *to, const uint8_t *from, int64_t count, float factor);
  void (*normalize)(float *to, const uint8_t *from, int64_t count, float mean, float deviation);

  /* These read three planes of `count` pixels. */
  void (*luma)(uint8_t *to, const uint8_t *rgb, int64_t count);
  void (*turnHue)(uint8_t *to, const uint8_t *rgb, int64_t count, float turn);

  /* Deals RGB pixels out to three planes that are `step` apart. */
  void (*separate)(uint8_t *to, int64_t step, const uint8_t *pixels, int64_t count);
} THPixelKernels;

/* The build for the instruction set in use. All builds give the same bytes. */
const THPixelKernels *THBytes_kernels(void);
