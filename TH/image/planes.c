#include "image/planes.h"

#include "TH/copy.h"

bool THPlanes_open(THPlanes *planes, const THTensor *x) {
  if (TH_failed()) return false;
  if ((x->dim != 2 && x->dim != 3) || TH_count(x) == 0)
    return TH_fail("expected a picture of [channels x] height x width, got %s", TH_describe(x));
  if (x->device != TH_CPU) return TH_fail("the picture must be on the CPU");
  if (!TH_readable(x)) return false;
  int rows = x->dim - 2, shift = TH_dtypeShift(x->dtype);
  *planes = (THPlanes){.data = TH_bytes(x),
                       .dtype = x->dtype,
                       .channels = rows ? x->size[0] : 1,
                       .height = x->size[rows],
                       .width = x->size[rows + 1],
                       .channelStep = x->stride[0] << shift,
                       .rowStep = x->stride[rows] << shift,
                       .columnStep = x->stride[rows + 1] << shift};
  return THPlanes_checkSize(planes->height, planes->width);
}

THTensor *THPlanes_create(THScope *s, THPlanes *planes, int dim) {
  if (!THPlanes_checkSize(planes->height, planes->width)) return NULL;
  THTensor *x = TH_empty(s, planes->dtype, TH_CPU,
                         dim == 2 ? TH_SHAPE(planes->height, planes->width)
                                  : TH_SHAPE(planes->channels, planes->height, planes->width));
  return x && THPlanes_open(planes, x) ? x : NULL;
}

bool THPlanes_checkSize(int64_t height, int64_t width) {
  if (height < 1 || width < 1)
    return TH_fail("a picture cannot be %" PRId64 " wide and %" PRId64 " high", width, height);
  if (height > TH_MAX_PIXELS / width)
    return TH_fail("a picture %" PRId64 " wide and %" PRId64 " high is over the limit of %d pixels",
                   width, height, TH_MAX_PIXELS);
  return true;
}

void THPlanes_read(const THPlanes *planes, int64_t channel, int64_t row, double *values) {
  const char *first = THPlanes_row(planes, channel, row);
  int64_t width = planes->width, step = planes->columnStep;
  if (planes->dtype == TH_BYTE)
    for (int64_t i = 0; i < width; i++) values[i] = THPlanes_load(TH_BYTE, first + i * step);
  else if (planes->dtype == TH_FLOAT)
    for (int64_t i = 0; i < width; i++) values[i] = THPlanes_load(TH_FLOAT, first + i * step);
  else
    for (int64_t i = 0; i < width; i++) values[i] = THPlanes_load(planes->dtype, first + i * step);
}

void THPlanes_write(const THPlanes *planes, int64_t channel, int64_t row, const double *values) {
  char *first = THPlanes_row(planes, channel, row);
  int64_t width = planes->width;
  if (planes->dtype == TH_BYTE)
    for (int64_t i = 0; i < width; i++) ((uint8_t *)first)[i] = THPlanes_toByte(values[i] + 0.5);
  else if (planes->dtype == TH_FLOAT)
    for (int64_t i = 0; i < width; i++) ((float *)first)[i] = (float)values[i];
  else if (planes->dtype == TH_DOUBLE)
    memcpy(first, values, width * sizeof *values);
  else
    for (int64_t i = 0; i < width; i++)
      TH_store(planes->dtype, first + i * planes->columnStep,
               TH_isFloating(planes->dtype) ? values[i] : round(values[i]));
}
