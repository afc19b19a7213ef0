#include "cpu/floating/patches.h"

#include "cpu/typed/rows.h"

static Part partAt(const Job *job, Range block, int64_t strip) {
  int64_t first = strip % job->down;
  return (Part){strip / job->down, first,
                TH_min(job->down - first, block.first + block.count - strip),
                (strip - block.first) * job->across};
}

#define FOR_PARTS(part, job, block)                                     \
  for (Part part = partAt(job, block, (block).first); (part).count > 0; \
       (part) = partAt(job, block, (part).image * (job)->down + (part).first + (part).count))

/* Moves rows of a panel of x's planes, from `plane` on, to or from the workspace. */
static void moveRows(const Workspace *w, const THTensor *x, int64_t image, int64_t plane,
                     Range rows, bool toTensor) {
  int64_t planes[PANEL], count = TH_min(PANEL, x->size[1] - plane),
                         positions = rows.count * x->size[3];
  for (int64_t i = 0; i < count; i++) planes[i] = image * x->stride[0] + (plane + i) * x->stride[1];
  TYPED(listOffsets)
  (w->offsets, &(Axis){2, {x->size[2], x->size[3]}, {x->stride[2], x->stride[3]}},
   rows.first * x->size[3], positions);
  Offsets lines = TYPED(surveyOffsets)(planes, count),
          depth = TYPED(surveyOffsets)(w->offsets, positions);
  if (toTensor)
    TYPED(unpack)(elementsOf(x), w->packed, &lines, &depth, false);
  else
    TYPED(pack)(w->packed, PANEL, elementsOf(x), storageEnd(x), &lines, &depth);
}

/* Transforms squares of `side` that start every PATCH elements of a padded x, for a panel of
 * planes. */
SPECIALISED void transformPatches(Transform *transform, int side, int pointSide, const Job *job,
                                  const Workspace *w, const THTensor *x, const int64_t *padding,
                                  int64_t plane, Part part, real *points, int64_t patchStep,
                                  int64_t pointStep) {
  int64_t top = part.first * PATCH - padding[0], width = x->size[3];
  Range rows = rowsOf(x, padding, part, side);
  if (rows.count > 0) moveRows(w, x, part.image, plane, rows, false);
  points += part.patch * patchStep;
  for (int64_t strip = 0; strip < part.count; strip++, top += PATCH) {
    const real *from[SIDE];
    for (int i = 0; i < side; i++) {
      int64_t row = top + i - rows.first;
      from[i] = (row >= 0 && row < rows.count ? w->packed + row * width * PANEL : w->zeros) -
                padding[1] * PANEL;
    }
    for (int64_t n = 0, left = -padding[1]; n < job->across;
         n++, left += PATCH, points += patchStep) {
      toPoints(transform, side, pointSide, from, PANEL, -left, width - left, points, pointStep);
      for (int i = 0; i < side; i++) from[i] += (int64_t)PATCH * PANEL;
    }
  }
}

/* Takes an uneven patch out of the products: its points become zero, and its square of `side` is
 * copied from the rows of x that are packed. */
static void setAside(const Job *job, const Workspace *w, const THTensor *x, const int64_t *padding,
                     Range rows, const Patch *patch, int side, real *square, real *points,
                     int64_t pointStep) {
  for (int p = 0; p < pointsOf(job); p++) memset(points + p * pointStep, 0, PANEL * sizeof(real));
  for (int64_t i = 0, row = patch->top - padding[0] - rows.first; i < side; i++, row++)
    for (int64_t j = 0, column = patch->left - padding[1]; j < side; j++, column++) {
      bool inside = row >= 0 && row < rows.count && column >= 0 && column < x->size[3];
      memcpy(square + (i * side + j) * PANEL,
             inside ? w->packed + (row * x->size[3] + column) * PANEL : w->zeros,
             PANEL * sizeof(real));
    }
}

void TYPED(transformInput)(const Job *job, Workspace *w, Range block) {
  const THTensor *x = job->x;
  w->unevenCount = 0;
  FOR_PARTS(part, job, block) {
    Range rows = rowsOf(x, job->padding, part, sideOf(job->width));
    for (int64_t plane = 0; plane < x->size[1]; plane += PANEL) {
      WITH_WIDTH(
          width, job,
          transformPatches(fromValues, sideOf(width), sideOf(width), job, w, x, job->padding, plane,
                           part, valuesOf(job, w, plane), job->piece, job->valueStep));
      TYPED(addMagnitudes)(w, rows.count * x->size[3], x->size[1] - plane, plane == 0);
    }
    int64_t earlier = w->unevenCount;
    TYPED(listUneven)(job, w, part);
    for (int64_t plane = 0; plane < x->size[1] && w->unevenCount > earlier; plane += PANEL) {
      moveRows(w, x, part.image, plane, rows, false);
      for (int64_t k = earlier; k < w->unevenCount; k++)
        setAside(job, w, x, job->padding, rows, &w->uneven[k], sideOf(job->width),
                 plainValuesOf(job, w, k, plane),
                 valuesOf(job, w, plane) + w->uneven[k].number * job->piece, job->valueStep);
    }
  }
}

void TYPED(transformGradient)(const Job *job, const Workspace *w, Range block, int64_t panel) {
  const int64_t none[] = {0, 0};
  int64_t k = 0;
  FOR_PARTS(part, job, block) {
    WITH_WIDTH(width, job,
               transformPatches(fromResults, PATCH, sideOf(width), job, w, job->out, none,
                                panel * PANEL, part, w->results, PANEL, job->resultStep));
    for (; k < w->unevenCount && w->uneven[k].number < part.patch + part.count * job->across; k++)
      setAside(job, w, job->out, none, rowsOf(job->out, none, part, PATCH), &w->uneven[k], PATCH,
               plainResultsOf(w, k), w->results + w->uneven[k].number * PANEL, job->resultStep);
  }
}

/* Writes what lies inside the image of one patch of results, plus the bias and, if `add`, what is
 * there. The results are given as `side` rows of points, or plainly if that is 0. */
SPECIALISED void storePatch(real *to, int64_t width, int64_t rows, int64_t columns,
                            const real *from, int side, int64_t pointStep, const real *bias,
                            bool add) {
  for (int64_t v = 0; v < PANEL; v += LANES) {
    Vector result[PATCH * PATCH];
    if (side > 0) fromPoints(toResults, side, PATCH, from + v, pointStep, result);
    UNROLLED for (int64_t n = 0; n < PATCH * PATCH; n++) {
      real *element = to + (n / PATCH * width + n % PATCH) * PANEL + v;
      if (n / PATCH < rows && n % PATCH < columns)
        store(element, (side == 0 ? load(from + n * PANEL + v) : result[n]) + load(bias + v) +
                           (add ? load(element) : splat(0)));
    }
  }
}

void TYPED(storeResults)(const Job *job, const Workspace *w, Range block, int64_t panel) {
  const THTensor *out = job->out;
  int64_t width = out->size[3], number = 0, k = 0;
  real bias[PANEL] = {0};
  if (job->bias)
    memcpy(bias, job->bias + panel * PANEL,
           TH_min(PANEL, out->size[1] - panel * PANEL) * sizeof(real));
  FOR_PARTS(part, job, block) {
    Range rows = {part.first * PATCH,
                  TH_min(part.count * PATCH, out->size[2] - part.first * PATCH)};
    if (job->residual) moveRows(w, job->residual, part.image, panel * PANEL, rows, false);
    for (int64_t top = 0; top < rows.count; top += PATCH)
      for (int64_t left = 0; left < width; left += PATCH, number++) {
        real *to = w->packed + (top * width + left) * PANEL;
        if (k < w->unevenCount && w->uneven[k].number == number)
          storePatch(to, width, rows.count - top, width - left, plainResultsOf(w, k++), 0, 0, bias,
                     job->residual);
        else
          WITH_WIDTH(
              taps, job,
              storePatch(to, width, rows.count - top, width - left, w->results + number * PANEL,
                         sideOf(taps), job->resultStep, bias, job->residual));
      }
    const THActivation *f = job->activation;
    char *data[] = {(char *)w->packed, (char *)w->packed, NULL, NULL};
    if (f && f->row != TH_NO_ROW)
      TYPED(rowLoops)[f->row](data, rows.count * width * PANEL, f->a, f->b);
    moveRows(w, out, part.image, panel * PANEL, rows, true);
  }
}
