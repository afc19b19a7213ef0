#include "core/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/allocator.h"
#include "core/backend.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/pending.h"
#include "core/recorder.h"
#include "core/trace.h"

enum { INLINE_BYTES = 256 };
_Static_assert(sizeof(THStorage) % sizeof(double) == 0, "inline elements must be aligned");

const THDispatch *TH_dispatch;

uint32_t TH_captureClock;
int TH_openCaptures;
_Thread_local uint32_t TH_captureStart;

/* The bytes that `size` elements take, or -1 after raising an error. */
static int64_t bytesFor(THDtype dtype, int64_t size) {
  if (size >= 0 && size <= INT64_MAX >> TH_dtypeShift(dtype)) return size << TH_dtypeShift(dtype);
  TH_setError(TH_INVALID, "a %sStorage cannot have %" PRId64 " elements", TH_dtypeName(dtype),
              size);
  return -1;
}

static THStorage *newEmpty(THDtype dtype, THDevice device, int64_t inlineBytes) {
  THStorage *storage = malloc(sizeof *storage + inlineBytes);
  if (!storage) return TH_setError(TH_OUT_OF_MEMORY, "not enough memory for a storage"), NULL;
  *storage = (THStorage){.dtype = dtype, .device = device, .references = TH_HOLDER};
  storage->birth = __atomic_load_n(&TH_captureClock, __ATOMIC_RELAXED);
  if (inlineBytes > 0) {
    storage->data = storage + 1;
    storage->capacity = inlineBytes;
    storage->source = TH_SOURCE_INLINE;
  }
  return storage;
}

THStorage *TH_newStorage(THDtype dtype, THDevice device, int64_t size) {
  int64_t bytes = bytesFor(dtype, size);
  if (bytes < 0) return NULL;
  bool small = device == TH_CPU && bytes <= INLINE_BYTES;
  THStorage *storage = newEmpty(dtype, device, small ? bytes : 0);
  if (!storage) return NULL;
  if (small) storage->size = size;
  if (small || TH_resizeStorage(storage, size)) return storage;
  free(storage);
  return NULL;
}

void TH_borrow(THStorage *storage, THStorage *parent, int64_t offset, int64_t size) {
  TH_retainStorage(parent);
  __atomic_fetch_add(&parent->pins, 1, __ATOMIC_RELAXED);
  storage->parent = parent;
  storage->source = TH_SOURCE_PARENT;
  storage->data = (char *)parent->data + (offset << TH_dtypeShift(parent->dtype));
  storage->size = size;
}

THStorage *TH_newStorageView(THStorage *parent, int64_t offset, int64_t size) {
  if (offset < 0 || size < 0 || size > parent->size - offset)
    return TH_fail("a storage of %" PRId64 " elements has no %" PRId64 " from position %" PRId64,
                   parent->size, size, offset + TH_INDEX_BASE);
  THStorage *storage = newEmpty(parent->dtype, parent->device, 0);
  if (storage) TH_borrow(storage, parent, offset, size);
  return storage;
}

/* The storage that holds the elements, or has them on loan. */
static const THStorage *baseOf(const THStorage *storage) {
  while (storage->source == TH_SOURCE_PARENT) storage = storage->parent;
  return storage;
}

bool TH_isLent(const THStorage *storage) { return storage->source == TH_SOURCE_LENT; }

bool TH_isMapped(const THStorage *storage) { return baseOf(storage)->source == TH_SOURCE_MAPPED; }

THStorage *TH_lendStorage(THStorage *parent) {
  if (TH_isMapped(parent)) return TH_retainStorage(parent), parent;
  if (parent->size == 0) return TH_newStorage(parent->dtype, parent->device, 0);
  THStorage *storage =
      TH_newStorageView(TH_isLent(parent) ? parent->parent : parent, 0, parent->size);
  if (storage) storage->source = TH_SOURCE_LENT;
  return storage;
}

static THStorage *newOver(THDtype dtype, void *data, int64_t size, int source) {
  int64_t bytes = bytesFor(dtype, size);
  THStorage *storage = bytes < 0 ? NULL : newEmpty(dtype, TH_CPU, 0);
  if (!storage) return NULL;
  storage->data = data;
  storage->size = size;
  storage->capacity = bytes;
  storage->source = source;
  return storage;
}

THStorage *TH_newForeignStorage(THDtype dtype, void *data, int64_t size) {
  if (!data && size > 0) return TH_fail("a storage cannot lie at address 0");
  return newOver(dtype, data, size, TH_SOURCE_FOREIGN);
}

typedef struct Adoption {
  void (*release)(void *context, void *data);
  void *context;
} Adoption;

THStorage *TH_adoptElements(THDtype dtype, void *data, int64_t size,
                            void (*release)(void *context, void *data), void *context) {
  THStorage *foreign = TH_newForeignStorage(dtype, data, size);
  THStorage *storage = foreign ? newEmpty(dtype, TH_CPU, sizeof(Adoption)) : NULL;
  if (storage) {
    *storage = *foreign;
    storage->source = TH_SOURCE_ADOPTED;
    *(Adoption *)(storage + 1) = (Adoption){release, context};
  }
  free(foreign);
  return storage;
}

void TH_disownElements(THStorage *storage) {
  if (storage->source == TH_SOURCE_ADOPTED) storage->source = TH_SOURCE_FOREIGN;
}

static void unreserve(void *bytes, void *data) { munmap(data, (size_t)bytes); }

THStorage *TH_newReservedStorage(THDtype dtype, int64_t size) {
  int64_t bytes = bytesFor(dtype, size);
  if (bytes <= 0) return TH_newStorage(dtype, TH_CPU, size);
  void *data =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED)
    return TH_setError(TH_OUT_OF_MEMORY, "not enough memory for %" PRId64 " bytes", bytes), NULL;
#ifdef MADV_NOHUGEPAGE
  madvise(data, bytes, MADV_NOHUGEPAGE); /* or the first write to each part would cost 2 MiB */
#endif
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is only ever a number */
  THStorage *storage = TH_adoptElements(dtype, data, size, unreserve, (void *)bytes);
  if (!storage) munmap(data, bytes);
  return storage;
}

static THStorage *mapFile(THDtype dtype, int file, bool shared, int64_t size) {
  struct stat facts;
  if (fstat(file, &facts) != 0) return TH_fail("%s", strerror(errno));
  if (!S_ISREG(facts.st_mode)) return TH_fail("only a regular file can be mapped");
  if (size == 0) size = facts.st_size >> TH_dtypeShift(dtype);
  if (size == 0) return TH_newStorage(dtype, TH_CPU, 0);
  int64_t bytes = bytesFor(dtype, size);
  if (bytes < 0) return NULL;
  if (bytes > facts.st_size && !shared)
    return TH_fail("the file has %" PRId64 " bytes, not %" PRId64, (int64_t)facts.st_size, bytes);
  /* Reserving the space now turns a full disk into an error, not a signal at the first write. */
  int problem = bytes > facts.st_size ? posix_fallocate(file, 0, bytes) : 0;
  if (problem) return TH_fail("%s", strerror(problem));
  void *data =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) return TH_fail("%s", strerror(errno));
  THStorage *storage = newOver(dtype, data, size, TH_SOURCE_MAPPED);
  if (!storage) munmap(data, bytes);
  /* Any of its pages may come to take memory, and the allocator would not hear of it. */
  TH_suspectGarbage(bytes);
  return storage;
}

THStorage *TH_newMappedStorage(THDtype dtype, const char *path, bool shared, int64_t size) {
  int file = open(path, (shared ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC | O_NONBLOCK, 0666);
  if (file < 0) return TH_fail("%s: %s", path, strerror(errno));
  THStorage *storage = mapFile(dtype, file, shared, size);
  close(file);
  if (!storage) TH_blame(path);
  return storage;
}

static THDevice poolOf(const THStorage *storage) {
  return storage->pageLocked ? TH_PINNED : storage->device;
}

void TH_noteUse(THStorage *storage) {
  if (!storage || storage->device == TH_CPU) return;
  while (storage->parent) storage = storage->parent;
  int stream = TH_currentStream(storage->device);
  if (stream != storage->stream)
    __atomic_fetch_or(&storage->otherStreams, UINT64_C(1) << stream, __ATOMIC_RELAXED);
}

/* The block's next user will be on its own stream, so that has to wait for the others first. */
static void returnBlock(THStorage *storage) {
  if (storage->otherStreams)
    TH_backend(storage->device)->follow(storage->device, storage->stream, storage->otherStreams);
  storage->otherStreams = 0;
  TH_deallocateTo(poolOf(storage), storage->stream, storage->data, storage->capacity);
}

void TH_vacate(THStorage *storage) {
  if (storage->source == TH_SOURCE_POOL) returnBlock(storage);
  if (storage->source == TH_SOURCE_MAPPED) munmap(storage->data, storage->capacity);
  if (storage->source == TH_SOURCE_ADOPTED) {
    const Adoption *adoption = (Adoption *)(storage + 1);
    adoption->release(adoption->context, storage->data);
  }
  if (storage->parent) {
    __atomic_fetch_sub(&storage->parent->pins, 1, __ATOMIC_RELAXED);
    TH_releaseStorage(storage->parent);
  }
  storage->source = TH_SOURCE_NONE;
  storage->data = storage->parent = NULL;
  storage->size = storage->capacity = 0;
}

void TH_unreference(THStorage *storage, uint64_t kind) {
  if (!storage) return;
  uint64_t left = __atomic_load_n(&storage->references, __ATOMIC_ACQUIRE) - kind;
  /* The history goes first, while this reference still keeps the storage alive. */
  if (left >> 32 == 0 && storage->history) TH_forgetHistory(storage);
  /* A sole holder needs no atomic step: nobody else can be looking. */
  if (left > 0 && __atomic_sub_fetch(&storage->references, kind, __ATOMIC_ACQ_REL) > 0) return;
  if (storage->owned) storage->owned->release(storage->owned);
  if (storage->global) TH_dispatch->release(storage->global);
  TH_vacate(storage);
  free(storage);
}

void TH_retainStorage(THStorage *storage) { TH_reference(storage, TH_HOLDER); }

void TH_releaseStorage(THStorage *storage) { TH_unreference(storage, TH_HOLDER); }

static void *addressOf(const THStorage *storage, int64_t i) {
  return (char *)storage->data + (i << TH_dtypeShift(storage->dtype));
}

double TH_storageGet(const THStorage *storage, int64_t i) {
  if (storage->device == TH_CPU) return TH_load(storage->dtype, addressOf(storage, i));
  double element = 0;
  TH_backend(storage->device)
      ->transfer(&element, addressOf(storage, i), TH_dtypeSize(storage->dtype));
  return TH_load(storage->dtype, &element);
}

void TH_storageSet(THStorage *storage, int64_t i, double value) {
  if (!TH_beginStorageWrite(storage)) return;
  if (storage->device == TH_CPU) {
    TH_store(storage->dtype, addressOf(storage, i), value);
    return;
  }
  double element = 0;
  TH_store(storage->dtype, &element, value);
  TH_noteUse(storage);
  TH_backend(storage->device)
      ->transfer(addressOf(storage, i), &element, TH_dtypeSize(storage->dtype));
}

static bool moveToLargerBlock(THStorage *storage, int64_t bytes) {
  void *block = TH_allocate(poolOf(storage), bytes);
  if (!block) return false;
  int64_t kept = storage->size << TH_dtypeShift(storage->dtype);
  if (kept > 0) {
    TH_noteUse(storage);
    TH_backend(storage->device)->transfer(block, storage->data, kept);
  }
  TH_vacate(storage);
  storage->data = block;
  storage->capacity = TH_blockSize(poolOf(storage), bytes);
  storage->stream = (uint8_t)TH_currentStream(storage->device);
  storage->source = TH_SOURCE_POOL;
  return true;
}

bool TH_ownElements(THStorage *storage) {
  if (!TH_isLent(baseOf(storage))) return true;
  if (!TH_isLent(storage) || storage->pins > 0)
    return TH_fail(
        "cannot write to a storage that came from another thread and has views, or to "
        "those views; clone it first");
  int64_t size = storage->size;
  if (!moveToLargerBlock(storage, size << TH_dtypeShift(storage->dtype))) return false;
  storage->size = size;
  return true;
}

uint32_t TH_storageVersion(const THStorage *storage) { return TH_versionOf(storage); }

/* Threads may write to different parts of one storage. A count that is lost to such a race does no
 * harm, so this is no locked step. */
bool TH_beginStorageWrite(THStorage *storage) {
  if (!TH_ownElements(storage)) return false;
  uint32_t version = __atomic_load_n(&storage->version, __ATOMIC_RELAXED);
  __atomic_store_n(&storage->version, version + 1, __ATOMIC_RELAXED);
  return true;
}

bool TH_resizeStorage(THStorage *storage, int64_t size) {
  if (size == storage->size) return true;
  int64_t bytes = bytesFor(storage->dtype, size);
  if (bytes < 0 || (TH_isLent(storage) && !TH_ownElements(storage))) return false;
  if (storage->source == TH_SOURCE_SYMBOLIC)
    return TH_fail("cannot set or resize a tensor that stands for a value of a graph");
  if (storage->global) return TH_fail("cannot change the shape of a global tensor in place");
  if (storage->source > TH_SOURCE_POOL && storage->source != TH_SOURCE_ADOPTED)
    return TH_fail("cannot resize a storage from %" PRId64 " to %" PRId64
                   " elements: it is a view"
                   " of a file or of other memory",
                   storage->size, size);
  if (storage->pins > 0 && (bytes > storage->capacity || size == 0))
    return TH_fail("cannot resize a storage from %" PRId64 " to %" PRId64
                   " elements while another"
                   " storage is a view of it, or a worker has it",
                   storage->size, size);
  if (size == 0) TH_vacate(storage);
  if (bytes > storage->capacity && !moveToLargerBlock(storage, bytes)) return false;
  storage->size = size;
  return true;
}
