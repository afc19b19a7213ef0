#include "TH/shuffle.h"

#include "engine/op.h"

/* Keeps the product of two factors within 64 bits. */
static const int64_t MAX_FACTOR = INT32_MAX;

static bool checkImages(const THTensor *x, int64_t h, int64_t w) {
  if (h < 1 || w < 1 || h > MAX_FACTOR || w > MAX_FACTOR)
    return TH_fail("the factors must be from 1 to %" PRId64 ", not %" PRId64 " and %" PRId64,
                   MAX_FACTOR, h, w);
  return x->dim >= 3 || TH_fail("expected channels, height and width, got %s", TH_describe(x));
}

/* Reads x as `blocks`, puts those dimensions in `order`, and gives each image the sizes `image`. */
static THTensor *rearrange(THScope *s, THTensor *x, const THShape *blocks, const THShape *order,
                           const THShape *image) {
  THShape shape = x->shape;
  for (int d = 0; d < 3; d++) shape.size[x->dim - 3 + d] = image->size[d];
  return TH_view(s, TH_clone(s, TH_permute(s, TH_reshape(s, x, blocks), order)), &shape);
}

THTensor *TH_pixelShuffle(THScope *s, THTensor *x, int64_t h, int64_t w) {
  if (TH_failed()) return NULL;
  if (!checkImages(x, h, w)) return TH_failedIn("pixelShuffle");
  int64_t channels = x->size[x->dim - 3], height = x->size[x->dim - 2], width = x->size[x->dim - 1];
  if (channels % (h * w) != 0)
    return TH_fail("pixelShuffle: %" PRId64 " channels do not divide by %" PRId64 " x %" PRId64
                   " = %" PRId64,
                   channels, h, w, h * w);
  int64_t planes = TH_product(&x->shape, 0, x->dim - 2) / (h * w);
  return rearrange(s, x, TH_SHAPE(planes, h, w, height, width), TH_SHAPE(0, 3, 1, 4, 2),
                   TH_SHAPE(channels / (h * w), height * h, width * w));
}

THTensor *TH_pixelUnshuffle(THScope *s, THTensor *x, int64_t h, int64_t w) {
  if (TH_failed()) return NULL;
  if (!checkImages(x, h, w)) return TH_failedIn("pixelUnshuffle");
  int64_t channels = x->size[x->dim - 3], height = x->size[x->dim - 2], width = x->size[x->dim - 1];
  if (height % h != 0 || width % w != 0)
    return TH_fail("pixelUnshuffle: an image of %" PRId64 " x %" PRId64
                   " does not divide into blocks of %" PRId64 " x %" PRId64,
                   height, width, h, w);
  int64_t planes = TH_product(&x->shape, 0, x->dim - 2);
  return rearrange(s, x, TH_SHAPE(planes, height / h, h, width / w, w), TH_SHAPE(0, 2, 4, 1, 3),
                   TH_SHAPE(channels * h * w, height / h, width / w));
}
