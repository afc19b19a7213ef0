#include "TH/packed.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/storage.h"

static bool holds(const THStorage *bytes, int64_t offset, int64_t size, int width) {
  if (bytes->dtype == TH_BYTE && bytes->device == TH_CPU && offset >= 0 && size >= 0 &&
      offset <= bytes->size && size <= (bytes->size - offset) / width)
    return true;
  TH_setError(TH_INVALID, "the bytes do not hold %" PRId64 " elements from offset %" PRId64, size,
              offset);
  return false;
}

THStorage *TH_unpackStorage(THStorage *bytes, int64_t offset, int64_t size, THDtype dtype) {
  int width = TH_dtypeSize(dtype);
  if (!holds(bytes, offset, size, width)) return NULL;
  const char *data = (const char *)bytes->data + offset;
  bool aligned = (uintptr_t)data % width == 0;
  THStorage *storage = TH_newStorage(dtype, TH_CPU, aligned ? 0 : size);
  if (!storage || size == 0) return storage;
  if (aligned) {
    TH_borrow(storage, bytes, offset, size);
  } else {
    memcpy(storage->data, data, size * width);
  }
  return storage;
}

THStorage *TH_unpackBfloat16(THStorage *bytes, int64_t offset, int64_t size) {
  if (!holds(bytes, offset, size, 2)) return NULL;
  THStorage *storage = TH_newStorage(TH_FLOAT, TH_CPU, size);
  if (!storage) return NULL;
  const uint8_t *from = (const uint8_t *)bytes->data + offset;
  uint32_t *to = storage->data;
  /* A bfloat16 is the upper half of a float. */
  for (int64_t i = 0; i < size; i++)
    to[i] = (uint32_t)from[2 * i] << 16 | (uint32_t)from[2 * i + 1] << 24;
  return storage;
}
