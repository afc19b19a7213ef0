/* The library's side of tensor headers. */
#pragma once

#include "core/layout.h"
#include "core/storage.h"

/* How a header takes part in autograd. */
enum {
  TH_ROLE_PLAIN,    /* is tracked whenever its storage has a history */
  TH_ROLE_DETACHED, /* is never tracked */
  TH_ROLE_LEAF,     /* owns a leaf of the tape */
  TH_ROLE_FIXED,    /* keeps its trace whatever happens to the storage, as views of a leaf do */
};

static inline uint64_t TH_referenceKind(const THTensor *x) {
  return x->trace.role == TH_ROLE_PLAIN ? TH_FOLLOWER : TH_HOLDER;
}

/* Memory for a struct of `bytes` that ends in `count` headers, followed by `extraBytes`. The struct
 * is zeroed and the headers are blank. It comes from the caching allocator, and *size says how
 * much. */
void *TH_allocateWithHeaders(size_t bytes, int count, size_t extraBytes, int64_t *size);

/* Replaces x's storage, which may be NULL, and nothing else. */
void TH_attach(THTensor *x, THStorage *storage);

void TH_setRole(THTensor *x, int role);

/* Gives a declared header a storage of its own with room for `size` elements. */
bool TH_attachNew(THTensor *x, int64_t size);

/* Makes x a second header for `source`, with the same place on the tape. */
void TH_alias(THTensor *x, const THTensor *source);
