/* Arrays that lie packed in a storage of bytes, as in a mapped file. Offsets count bytes, and each
 * function returns one reference. */
#pragma once

#include "TH/storage.h"

/* `size` elements from `offset`. They share the bytes if they are aligned, or else are a copy. */
TH_API THStorage *TH_unpackStorage(THStorage *bytes, int64_t offset, int64_t size, THDtype dtype);

/* `size` bfloat16 numbers from `offset`, as floats. */
TH_API THStorage *TH_unpackBfloat16(THStorage *bytes, int64_t offset, int64_t size);
