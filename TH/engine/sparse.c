#include "engine/sparse.h"

#include <stdlib.h>

#include "core/scope.h"
#include "core/storage.h"
#include "core/tensor.h"
#include "engine/defer.h"
#include "engine/widen.h"

/* On the CPU a smaller gradient is cheaper to fill. A device saves two launches at any size. */
enum { LEAST_BYTES = 64 << 10 };

/* It belongs to its storage, and is that storage's pending call until it has filled it. */
typedef struct Sparse {
  THPending pending;
  THTensor whole; /* holds no reference */
  THTerm *terms;
  int count, room;
  int64_t listed; /* rows, in all the terms */
  bool distinct;
  uint32_t version; /* of the storage, when the terms were last right */
} Sparse;

static void dropTerms(Sparse *sparse) {
  while (sparse->count > 0) {
    THTerm *term = &sparse->terms[--sparse->count];
    TH_clear(&term->rows);
    TH_clear(&term->values);
  }
  sparse->listed = 0;
}

static void release(THPending *pending) {
  Sparse *sparse = (Sparse *)pending;
  dropTerms(sparse);
  free(sparse->terms);
  free(sparse);
}

static bool addTerm(const THTensor *x, THTerm *term) {
  THTensor index = term->rows;
  index.shape = term->values.shape;
  index.stride[1] = 0;
  return TH_readable(&index) && TH_readable(&term->values) &&
         TH_scatterAdd(x, 0, &index, &term->values);
}

static bool force(THPending *pending) {
  Sparse *sparse = (Sparse *)pending;
  const THTensor *whole = &sparse->whole;
  if (!TH_resizeStorage(whole->storage, TH_count(whole))) return false;
  TH_noteUse(whole->storage);
  TH_kernels(whole)->fill(whole, 0);
  for (int i = 0; i < sparse->count; i++)
    if (!addTerm(whole, &sparse->terms[i])) return TH_vacate(whole->storage), false;
  for (int i = 0; i < sparse->count; i++) TH_clear(&sparse->terms[i].values);
  whole->storage->pending = NULL;
  return true;
}

/* x's list, if x is all that it stands for. */
static Sparse *sparseOf(const THTensor *x) {
  Sparse *sparse = x->storage ? (Sparse *)x->storage->owned : NULL;
  return sparse && sparse->pending.force == force && TH_isSetTo(x, &sparse->whole) ? sparse : NULL;
}

static bool isWaiting(const Sparse *sparse) {
  return sparse && sparse->whole.storage->pending == &sparse->pending;
}

bool TH_isSparse(const THTensor *grad) {
  return isWaiting(sparseOf(grad)) && sparseOf(grad)->count > 0;
}

THTerm *TH_termsOf(const THTensor *x, int *count, bool *distinct) {
  const Sparse *sparse = sparseOf(x);
  *count = sparse && sparse->version == TH_versionOf(x->storage) ? sparse->count : 0;
  *distinct = *count == 1 && sparse->distinct;
  return *count > 0 ? sparse->terms : NULL;
}

void TH_replaceTerms(THTensor *x, THTensor *rows, THTensor *values, bool distinct) {
  Sparse *sparse = sparseOf(x);
  dropTerms(sparse);
  TH_aliasDetached(&sparse->terms->rows, rows);
  TH_aliasDetached(&sparse->terms->values, values);
  sparse->count = 1;
  sparse->listed = rows->size[0];
  sparse->distinct = distinct;
}

/* Gives x's storage a list that stands for x, or finds the one that is still right. */
static Sparse *listFor(const THTensor *x) {
  THStorage *storage = x->storage;
  if (storage->owned && storage->owned->force != force && !TH_force(storage)) return NULL;
  if (!storage->owned) {
    if (!(storage->owned = TH_calloc(1, sizeof(Sparse)))) return NULL;
    *storage->owned = (THPending){NULL, force, release};
  }
  Sparse *sparse = (Sparse *)storage->owned;
  if (!sparseOf(x) || sparse->version != TH_versionOf(storage)) dropTerms(sparse);
  sparse->whole = *x;
  return sparse;
}

static void noteWrite(Sparse *sparse) {
  TH_beginStorageWrite(sparse->whole.storage);
  sparse->version = TH_versionOf(sparse->whole.storage);
}

/* Makes x zero, without elements. */
static bool empty(const THTensor *x) {
  Sparse *sparse = listFor(x);
  if (!sparse) return false;
  dropTerms(sparse);
  TH_vacate(x->storage);
  x->storage->pending = &sparse->pending;
  noteWrite(sparse);
  return true;
}

/* Whether x is the only way to its elements. */
static bool isPrivate(const THScope *s, const THTensor *x) {
  const THStorage *storage = x->storage;
  if (!storage || s->recorder || TH_requiresGrad(x) || !TH_hasOneHolder(storage)) return false;
  return isWaiting(sparseOf(x)) ||
         (storage->source == TH_SOURCE_POOL && !TH_isExposed(storage) && !storage->temporary &&
          storage->pins == 0 && TH_count(x) == storage->size && TH_isContiguous(x));
}

bool TH_zeroGradient(THScope *s, THTensor *grad) {
  if (TH_failed()) return false;
  bool gains = grad->device != TH_CPU || sparseOf(grad) ||
               TH_count(grad) << TH_dtypeShift(grad->dtype) >= LEAST_BYTES;
  return gains && isPrivate(s, grad) ? empty(grad) : TH_fill(s, grad, 0);
}

static bool keepTerm(THScope *s, Sparse *sparse, const THCall *sum, const THStorage *spare) {
  if (!TH_makeRoom(&sparse->terms, sizeof(THTerm), sparse->count, &sparse->room)) return false;
  THTensor *rows = TH_clone(s, TH_select(s, sum->in[0], 1, 0)), *values = sum->in[1];
  if (isWaiting(sparse) && (values->storage != spare || !TH_isContiguous(values)))
    values = TH_clone(s, values);
  if (TH_failed() || !TH_readable(rows) || !TH_readable(values)) return false;
  THTerm *term = &sparse->terms[sparse->count++];
  TH_init(&term->rows, TH_LONG, rows->device);
  TH_init(&term->values, values->dtype, values->device);
  TH_aliasDetached(&term->rows, rows);
  if (isWaiting(sparse)) TH_aliasDetached(&term->values, values);
  sparse->listed += rows->size[0];
  sparse->distinct = false;
  return true;
}

static bool addSparse(THScope *s, THTensor *grad, const THCall *sum, const THStorage *spare) {
  if (TH_count(grad) == 0) {
    THTensor *zeros = TH_newHeader(s, grad->dtype, sum->out[0]->device);
    if (!zeros || !TH_declare(zeros, grad->dtype, &sum->out[0]->shape) || !TH_attachNew(zeros, 0) ||
        !empty(zeros))
      return false;
    TH_alias(grad, zeros);
  }
  Sparse *sparse = listFor(grad);
  /* The list need not take more memory than the elements would. */
  if (sparse && sparse->listed > grad->size[0] && !TH_readable(grad)) return false;
  if (!sparse || !keepTerm(s, sparse, sum, spare)) return false;
  if (!isWaiting(sparse) &&
      !(TH_writable(s, grad) && TH_scatterAdd(grad, 0, sum->in[0], sum->in[1])))
    return false;
  noteWrite(sparse);
  return true;
}

static bool isZeroed(const THTensor *grad) {
  return isWaiting(sparseOf(grad)) && !TH_isSparse(grad);
}

bool TH_claimZeros(THScope *s, THTensor *grad, THTensor *g) {
  if (!isZeroed(grad) || g->storage == grad->storage || grad->device != g->device ||
      !TH_sameShape(&grad->shape, &g->shape) || !TH_resizeStorage(grad->storage, TH_count(grad)))
    return false;
  grad->storage->pending = NULL;
  TH_route(s, grad, g);
  return true;
}

void TH_fillClaimed(THScope *s, THTensor *grad, THTensor *g) {
  if (!TH_assign(s, grad, g)) empty(grad);
}

bool TH_addLazily(THScope *s, THTensor *grad, THTensor *g, const THStorage *spare) {
  const THCall *sum = TH_awaitedCall(g);
  bool blank = TH_count(grad) == 0;
  if (!blank && (grad->dtype != g->dtype || grad->device != g->device ||
                 !TH_sameShape(&grad->shape, &g->shape) || TH_mayRepeat(grad)))
    return false;
  if (sum && (sum->op->flags & TH_OP_SPARSE) && TH_isSetTo(g, sum->out[0]) &&
      TH_count(sum->in[0]) > 0 && (blank || !grad->storage->pending || isWaiting(sparseOf(grad))))
    return addSparse(s, grad, sum, spare), true;
  return TH_claimZeros(s, grad, g) ? TH_fillClaimed(s, grad, g), true : TH_failed();
}
