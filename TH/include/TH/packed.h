/* Types of element that files have and tensors do not. Each widens exactly to a type of tensor. */
#pragma once

#include "TH/base.h"

typedef int32_t THPacking;
enum {
  TH_PACKED_BOOL,    /* to bytes */
  TH_PACKED_U16,     /* to ints */
  TH_PACKED_U32,     /* to longs */
  TH_PACKED_F8_E4M3, /* this and the rest to floats */
  TH_PACKED_F8_E4M3FNUZ,
  TH_PACKED_F8_E5M2,
  TH_PACKED_F8_E5M2FNUZ,
  TH_PACKED_F8_E8M0
};

/* Both arrays are aligned, and in the host's memory. */
TH_API void TH_unpackElements(THPacking packing, const void *packed, void *elements, int64_t count);

/* Returns whether every value was kept. If not, what was packed is of no use. `dtype` is the type
 * that the packing widens to, or any floating one in place of float. */
TH_API bool TH_packElements(THPacking packing, THDtype dtype, const void *elements, void *packed,
                            int64_t count);
