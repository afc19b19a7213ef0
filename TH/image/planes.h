/* Pictures of any type and strides, read and written as rows of doubles, so that each algorithm is
 * written once. */
#pragma once

#include <math.h>

#include "TH/image.h"
#include "core/layout.h"

typedef struct THPlanes {
  char *data;
  THDtype dtype;
  int64_t channels, height, width;
  int64_t channelStep, rowStep, columnStep; /* in bytes */
} THPlanes;

/* Checks that x is a picture whose pixels can be read. */
bool THPlanes_open(THPlanes *planes, const THTensor *x);

/* A picture of the type and the size that `planes` states, to which `planes` is then opened. It has
 * two dimensions or three, as `dim` says. */
THTensor *THPlanes_create(THScope *s, THPlanes *planes, int dim);

/* Refuses a size that is not positive, or that is over TH_MAX_PIXELS. */
TH_API bool THPlanes_checkSize(int64_t height, int64_t width);

void THPlanes_read(const THPlanes *planes, int64_t channel, int64_t row, double *values);

/* For pictures from THPlanes_create. */
void THPlanes_write(const THPlanes *planes, int64_t channel, int64_t row, const double *values);

static inline char *THPlanes_row(const THPlanes *planes, int64_t channel, int64_t row) {
  return planes->data + channel * planes->channelStep + row * planes->rowStep;
}

static inline double THPlanes_load(THDtype dtype, const char *element) {
  switch (dtype) {
    case TH_BYTE: return *(const uint8_t *)element;
    case TH_FLOAT: return *(const float *)element;
    case TH_DOUBLE: return *(const double *)element;
    default: return TH_load(dtype, element);
  }
}

static inline double THPlanes_white(const THPlanes *planes) {
  return planes->dtype == TH_BYTE ? 255 : 1;
}

/* Rounds down, saturates, and takes NaN to 0. */
static inline uint8_t THPlanes_toByte(double value) {
  return value >= 255 ? 255 : value > 0 ? (uint8_t)value : 0;
}

/* The weights of four pixels in a row for the Catmull-Rom spline, t of the way between the middle
 * two. */
static inline void THPlanes_cubicWeights(double t, double weights[4]) {
  weights[0] = ((2 - t) * t - 1) * t / 2;
  weights[1] = ((3 * t - 5) * t * t + 2) / 2;
  weights[2] = ((4 - 3 * t) * t + 1) * t / 2;
  weights[3] = (t - 1) * t * t / 2;
}
