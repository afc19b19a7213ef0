/* Storages: reference-counted, flat arrays of one element type on one device. */
#pragma once

#include "TH/base.h"

typedef struct THStorage {
  void *data;
  int64_t size; /* in elements */
  THDtype dtype;
  THDevice device;

  /* The rest is the library's own. */
  uint64_t references;       /* see core/storage.h */
  int64_t capacity;          /* bytes at `data` */
  int32_t source;            /* where `data` came from, and so how to give it back */
  int32_t pins;              /* other storages that point into `data` */
  uint32_t version;          /* counts writes, so that the tape can tell a saved value changed */
  uint32_t epoch;            /* counts tracked writes, which outdate the traces of its views */
  uint32_t generation;       /* changes as tensors leave it, and with which of them are leaves */
  uint32_t birth;            /* see core/recorder.h */
  uint16_t historyOutput;    /* which result of `history` it holds */
  bool temporary;            /* its elements go with a region; see scope.h */
  bool exposed;              /* a pointer to its elements is abroad, so `version` misses writes */
  bool pageLocked;           /* its elements come from the host's page-locked memory */
  uint8_t stream;            /* the stream of its device on which `data` was allocated */
  uint64_t otherStreams;     /* the set of others that have used it */
  struct THStorage *parent;  /* the storage that `data` points into, if any */
  struct THPending *pending; /* the deferred call that is yet to fill it, if any */
  struct THPending *owned;   /* one that it has to release, such as a sparse gradient's */
  struct THGlobal *global;   /* how it is spread over the ranks, if it is: see core/global.h */
  struct THNode *history;    /* the node of the tape that its contents came from, if any */
} THStorage;

/* Each constructor returns one reference. The elements of a new storage are not initialised. */
TH_API THStorage *TH_newStorage(THDtype dtype, THDevice device, int64_t size);

/* Shares `size` elements of `parent`, which cannot be resized while the view lives. */
TH_API THStorage *TH_newStorageView(THStorage *parent, int64_t offset, int64_t size);

/* A storage for another thread that acts as a copy of `parent`, but is a view of it until it is
 * first written to or resized. One that maps a file, or views such a one, is not copied but shared.
 */
TH_API THStorage *TH_lendStorage(THStorage *parent);
TH_API bool TH_isLent(const THStorage *storage);

/* Wraps host memory that the caller owns and keeps alive. */
TH_API THStorage *TH_newForeignStorage(THDtype dtype, void *data, int64_t size);

/* The same for memory that the storage takes over: it calls release(context, data) when it is done
 * with it, unless TH_disownElements has made it a foreign one. On failure nothing is released. */
TH_API THStorage *TH_adoptElements(THDtype dtype, void *data, int64_t size,
                                   void (*release)(void *context, void *data), void *context);
TH_API void TH_disownElements(THStorage *storage);

/* Host memory whose pages cost nothing until they are written, for a store that may never fill.
 * The allocator does not count them, so whoever fills it calls TH_suspectGarbage. */
TH_API THStorage *TH_newReservedStorage(THDtype dtype, int64_t size);

/* Maps a file: all of it if `size` is 0. Writes reach the file only if `shared`, in which case the
 * file is also created or extended as needed. */
TH_API THStorage *TH_newMappedStorage(THDtype dtype, const char *path, bool shared, int64_t size);
TH_API bool TH_isMapped(const THStorage *storage);

TH_API void TH_retainStorage(THStorage *storage);
TH_API void TH_releaseStorage(THStorage *storage);

/* One element, which on an accelerator costs a transfer. The caller checks the index. */
TH_API double TH_storageGet(const THStorage *storage, int64_t i);
TH_API void TH_storageSet(THStorage *storage, int64_t i, double value);

/* A number that changes with each write. */
TH_API uint32_t TH_storageVersion(const THStorage *storage);

/* Before the caller writes to `data` itself, which this may move. */
TH_API bool TH_beginStorageWrite(THStorage *storage);

/* Keeps the leading elements. On failure the storage is unchanged. */
TH_API bool TH_resizeStorage(THStorage *storage, int64_t size);
