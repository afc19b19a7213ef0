#include "engine/widen.h"

#include <stdlib.h>

THTensor *TH_takeWorkspace(THWorkspace *workspace, const THTensor *x, THDtype dtype) {
  THTensor *room = &workspace->tensor;
  TH_init(room, dtype, x->device);
  if (TH_failed() || !TH_declare(room, dtype, &x->shape)) return NULL;
  if (TH_isDense(x)) memcpy(room->stride, x->stride, x->dim * sizeof *x->stride);
  const THBackend *backend = TH_backend(x->device);
  int64_t bytes = TH_count(room) << TH_dtypeShift(dtype);
  room->storage = backend->takeWorkspace && bytes > 0 ? backend->takeWorkspace(x->device, bytes)
                                                      : TH_newStorage(TH_BYTE, x->device, bytes);
  return room->storage ? room : NULL;
}

void TH_giveBack(THWorkspace *workspace) {
  THStorage *storage = workspace->tensor.storage;
  if (!storage) return;
  const THBackend *backend = TH_backend(workspace->tensor.device);
  if (storage->size > 0 && backend->giveBack)
    backend->giveBack(storage);
  else
    TH_releaseStorage(storage);
  workspace->tensor.storage = NULL;
}

/* What x repeats, as an expanded mask does, is repeated and not copied. */
THTensor *TH_widenInto(THWorkspace *workspace, THTensor *x) {
  if (!x || !TH_isNarrow(x->dtype)) return x;
  THTensor distinct = *x;
  for (int d = 0; d < x->dim; d++)
    if (x->stride[d] == 0 && x->size[d] > 1) distinct.size[d] = 1;
  THTensor *wide = TH_takeWorkspace(workspace, &distinct, TH_computedType(x->dtype));
  if (!wide) return NULL;
  if (TH_count(x) > 0) TH_kernels(wide)->copy(wide, &distinct);
  for (int d = 0; d < x->dim; d++)
    if (distinct.size[d] != x->size[d]) wide->size[d] = x->size[d], wide->stride[d] = 0;
  return wide;
}

bool TH_runWidened(const THCall *c) {
  int results = c->op->extraOutputs + 1, count = results + c->inputCount;
  THWorkspace *rooms = TH_calloc(count, sizeof(THWorkspace) + sizeof(THTensor *));
  if (!rooms) return false;
  THCall wide = *c;
  wide.in = (THTensor **)(rooms + count);
  for (int i = 0; i < c->inputCount; i++) wide.in[i] = TH_widenInto(&rooms[results + i], c->in[i]);
  for (int i = 0; i < results; i++) {
    THTensor *out = c->out[i];
    if (!TH_isNarrow(out->dtype)) continue;
    wide.out[i] = c->adding && i == 0
                      ? TH_widenInto(&rooms[i], out)
                      : TH_takeWorkspace(&rooms[i], out, TH_computedType(out->dtype));
  }
  bool ok = !TH_failed() && c->op->run(&wide);
  for (int i = 0; ok && i < results; i++)
    if (wide.out[i] != c->out[i] && TH_count(c->out[i]) > 0)
      TH_kernels(c->out[i])->copy(c->out[i], wide.out[i]);
  for (int i = 0; i < count; i++) TH_giveBack(&rooms[i]);
  free(rooms);
  return ok;
}

/* Sums in float, but widens only the elements that the index names: `out` may be a large table. */
static bool addNarrow(const THTensor *out, int dim, const THTensor *index, THTensor *source) {
  THWorkspace rooms[4] = {0};
  THTensor listed = {.device = out->device};
  TH_declare(&listed, out->dtype, &index->shape);
  const THTensor *sums = TH_takeWorkspace(&rooms[0], out, TH_FLOAT);
  const THTensor *named = TH_takeWorkspace(&rooms[1], &listed, out->dtype);
  const THTensor *wide = TH_takeWorkspace(&rooms[2], &listed, TH_FLOAT);
  const THTensor *terms = TH_widenInto(&rooms[3], source);
  if (terms && TH_kernels(out)->gather(named, out, dim, index)) {
    const THKernels *narrow = TH_kernels(out), *floats = TH_kernels(sums);
    floats->copy(wide, named);
    floats->scatter(sums, dim, index, wide, false);
    floats->scatter(sums, dim, index, terms, true);
    floats->gather(wide, sums, dim, index);
    narrow->copy(named, wide);
    narrow->scatter(out, dim, index, named, false);
  }
  for (int i = 0; i < 4; i++) TH_giveBack(&rooms[i]);
  return !TH_failed();
}

bool TH_scatterAdd(const THTensor *out, int dim, const THTensor *index, THTensor *source) {
  if (TH_isNarrow(out->dtype)) return addNarrow(out, dim, index, source);
  return TH_kernels(out)->scatter(out, dim, index, source, true);
}
