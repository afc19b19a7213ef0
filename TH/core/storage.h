/* The library's side of storages. */
#pragma once

#include "TH/storage.h"
#include "core/global.h"

/* Where a storage's elements live. */
enum {
  TH_SOURCE_NONE,
  TH_SOURCE_INLINE, /* right behind the struct, for small ones */
  TH_SOURCE_POOL,   /* in a block from the allocator */
  TH_SOURCE_PARENT, /* inside another storage */
  TH_SOURCE_LENT,   /* all those of another storage, until the first write */
  TH_SOURCE_MAPPED,
  TH_SOURCE_FOREIGN,
  TH_SOURCE_ADOPTED, /* foreign, but with a function that releases them behind the struct */
  TH_SOURCE_GLOBAL,  /* in the pieces of several ranks */
  TH_SOURCE_SYMBOLIC /* nowhere: it stands for a value of a graph */
};

/* `references` packs two counts, so that one atomic step moves both: all holders, and the followers
 * among them, which are the tensors that would take part in autograd. A storage's history goes with
 * its last follower. The tape itself and detached tensors are mere holders, or else a node that
 * saves its own result would keep itself alive. */
#define TH_HOLDER UINT64_C(1)
#define TH_FOLLOWER ((UINT64_C(1) << 32) + TH_HOLDER)

static inline void TH_reference(THStorage *storage, uint64_t kind) {
  if (storage) __atomic_fetch_add(&storage->references, kind, __ATOMIC_RELAXED);
}

void TH_unreference(THStorage *storage, uint64_t kind);

static inline bool TH_hasOneHolder(const THStorage *storage) {
  return (uint32_t)__atomic_load_n(&storage->references, __ATOMIC_ACQUIRE) == 1;
}

static inline bool TH_hasOneFollower(const THStorage *storage) {
  return __atomic_load_n(&storage->references, __ATOMIC_ACQUIRE) >> 32 == 1;
}

/* Says that work on the calling thread's stream uses the elements, which must outlast that work. */
TH_API void TH_noteUse(THStorage *storage);

/* Before a write: if the elements are lent, puts a copy in their place. */
bool TH_ownElements(THStorage *storage);

/* A write to a piece is one to its global storage too. */
static inline uint32_t TH_versionOf(const THStorage *storage) {
  const THStorage *piece = storage->global ? storage->global->piece.storage : NULL;
  return __atomic_load_n(&storage->version, __ATOMIC_RELAXED) +
         (piece ? __atomic_load_n(&piece->version, __ATOMIC_RELAXED) : 0);
}

/* Any thread that shares a storage may expose it. */
static inline bool TH_isExposed(const THStorage *storage) {
  return __atomic_load_n(&storage->exposed, __ATOMIC_RELAXED);
}

/* Gives the elements back, leaving the storage empty. */
void TH_vacate(THStorage *storage);

/* Whether the elements are the storage's alone. */
static inline bool TH_mayVacate(const THStorage *storage) {
  return storage->pins == 0 && storage->source <= TH_SOURCE_POOL;
}

/* Points an empty storage at `size` elements of `parent`. */
void TH_borrow(THStorage *storage, THStorage *parent, int64_t offset, int64_t size);
