#include "ops/pieces.h"

#include "engine/op.h"

/* Temporaries of this many elements stay in the cache between being written and being read. */
enum { PIECE_ELEMENTS = 1 << 18 };

THTensor *TH_inPieces(THScope *s, const THPieces *job) {
  if (TH_failed()) return NULL;
  int64_t slices = job->shape.size[job->dim];
  if (job->cost <= PIECE_ELEMENTS || TH_isTracked(s, job->x) || TH_isTracked(s, job->y))
    return TH_reshape(s, job->compute(s, job, 0, slices), &job->shape);
  int64_t step = TH_max(1, (int64_t)(PIECE_ELEMENTS / job->cost * (double)slices));
  THTensor *result = TH_empty(s, job->x->dtype, job->x->device, &job->shape);
  for (int64_t start = 0; start < slices && !TH_failed(); start += step) {
    int64_t length = TH_min(step, slices - start), mark = TH_mark(s), region = TH_openRegion(s);
    TH_copy(s, TH_narrow(s, result, job->dim, start, length), job->compute(s, job, start, length));
    TH_closeRegion(s, region);
    TH_release(s, mark);
  }
  return TH_failed() ? NULL : result;
}
