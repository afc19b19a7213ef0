/* Patches are a strided view of the padded images, so folding is that view's adjoint. The strides
 * are products of sizes, which is why a graph whose sizes vary keeps these calls whole. */
#include "TH/patches.h"

#include "TH/resample.h"
#include "engine/op.h"
#include "ops/strided.h"
#include "ops/window.h"

/* `image` is the size of what is folded. */
TH_ATTRS(Patches, int64_t size[2], stride[2], padding[2], dilation[2], image[2];);

/* The shapes on either side, and where the patches lie in the padded images. */
typedef struct Layout {
  THShape images, padded, columns;
  THTensor place; /* planes, the window's height and width, and its places down and across */
} Layout;

static bool layOut(Layout *layout, const THTensor *images, const Patches *a) {
  int down = images->dim - 2;
  int64_t places[2];
  *layout = (Layout){images->shape, images->shape, images->shape};
  for (int d = 0; d < 2; d++) {
    THWindow window = {a->size[d], a->stride[d], a->padding[d], a->dilation[d]};
    if (!(places[d] = TH_windowCount(window, images, down + d, false))) return false;
    layout->padded.size[down + d] += 2 * a->padding[d];
  }
  THTensor *place = &layout->place;
  place->shape =
      *TH_SHAPE(TH_product(&images->shape, 0, down), a->size[0], a->size[1], places[0], places[1]);
  if (!TH_checkShape(&layout->padded) || !TH_checkShape(&place->shape)) return false;
  int64_t row = layout->padded.size[down + 1];
  int64_t strides[] = {layout->padded.size[down] * row, a->dilation[0] * row, a->dilation[1],
                       a->stride[0] * row, a->stride[1]};
  memcpy(place->stride, strides, sizeof strides);
  layout->columns.size[down - 1] *= a->size[0] * a->size[1];
  layout->columns.size[down] = places[0] * places[1];
  layout->columns.dim--;
  return true;
}

static THTensor *padded(THScope *s, THTensor *x, int64_t down, int64_t across) {
  const int64_t amounts[] = {down, across};
  return down || across ? TH_pad(s, x, 2, amounts, amounts, TH_PAD_CONSTANT, 0) : x;
}

static Patches attrsOf(const THPatches *how, int64_t height, int64_t width) {
  Patches a = {.image = {height, width}};
  for (int d = 0; d < 2; d++) {
    a.size[d] = how->size[d], a.stride[d] = how->stride[d];
    a.padding[d] = how->padding[d], a.dilation[d] = how->dilation[d];
  }
  return a;
}

/* ---- Unfolding ---- */

static bool checkImages(const THCall *c, Layout *layout) {
  const THTensor *x = c->in[0];
  if (x->dim != 3 && x->dim != 4)
    return TH_fail("expected an image or a batch of them, got %s", TH_describe(x));
  return layOut(layout, x, c->attrs);
}

static bool unfoldShape(const THCall *c) {
  Layout layout;
  return checkImages(c, &layout) && TH_declare(c->out[0], c->in[0]->dtype, &layout.columns);
}

static THTensor *lowerUnfold(THScope *s, THCall *c) {
  const Patches *a = c->attrs;
  Layout layout;
  if (!checkImages(c, &layout)) return NULL;
  THTensor *images = padded(s, c->in[0], a->padding[0], a->padding[1]);
  return TH_view(s, TH_clone(s, TH_strided(s, images, &layout.place)), &layout.columns);
}

static const THOp unfoldOp = {"unfoldPatches", &PatchesType, .shape = unfoldShape,
                              .lower = lowerUnfold, .declines = TH_awaitsSizes};
TH_REGISTER(unfoldOp, 1);

THTensor *TH_unfoldPatches(THScope *s, THTensor *x, const THPatches *how) {
  Patches a = attrsOf(how, 0, 0);
  return TH_apply(s, &unfoldOp, &a, x);
}

/* ---- Folding ---- */

static bool checkColumns(const THCall *c, Layout *layout) {
  const Patches *a = c->attrs;
  const THTensor *x = c->in[0];
  if (x->dim != 2 && x->dim != 3)
    return TH_fail("expected a matrix of patches or a batch of them, got %s", TH_describe(x));
  for (int d = 0; d < 2; d++)
    if (!TH_checkWindow((THWindow){a->size[d], 1, 0, 1})) return false;
  THTensor images = {.dtype = x->dtype, .device = x->device, .shape = x->shape};
  images.size[x->dim - 2] /= a->size[0] * a->size[1];
  images.size[x->dim - 1] = a->image[0];
  images.size[images.dim++] = a->image[1];
  if (!TH_checkShape(&images.shape) || !layOut(layout, &images, a)) return false;
  if (layout->columns.size[x->dim - 2] != x->size[x->dim - 2])
    return TH_fail("the columns of %s are no patches of %" PRId64 "x%" PRId64, TH_describe(x),
                   a->size[0], a->size[1]);
  return TH_sameShape(&layout->columns, &x->shape) ||
         TH_fail("the window takes %" PRId64 " places, so %s must have as many columns",
                 layout->columns.size[x->dim - 1], TH_describe(x));
}

static bool foldShape(const THCall *c) {
  Layout layout;
  return checkColumns(c, &layout) && TH_declare(c->out[0], c->in[0]->dtype, &layout.images);
}

static THTensor *lowerFold(THScope *s, THCall *c) {
  const Patches *a = c->attrs;
  Layout layout;
  if (!checkColumns(c, &layout)) return NULL;
  THTensor *patches = TH_reshape(s, c->in[0], &layout.place.shape);
  THTensor *images = TH_spread(s, patches, &layout.place, &layout.padded);
  return padded(s, images, -a->padding[0], -a->padding[1]);
}

static const THOp foldOp = {"foldPatches", &PatchesType, .shape = foldShape, .lower = lowerFold,
                            .declines = TH_awaitsSizes};
TH_REGISTER(foldOp, 1);

THTensor *TH_foldPatches(THScope *s, THTensor *x, int64_t height, int64_t width,
                         const THPatches *how) {
  Patches a = attrsOf(how, height, width);
  return TH_apply(s, &foldOp, &a, x);
}
