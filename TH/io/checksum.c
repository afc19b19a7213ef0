#include <zlib.h>

#include "TH/file.h"
#include "core/layout.h"

int64_t TH_checksum(const THTensor *x) {
  if (x->device != TH_CPU || !TH_isContiguous(x))
    return TH_setError(TH_INVALID, "checksum: %s is not one run of bytes", TH_describe(x)), 0;
  if (TH_count(x) == 0 || !TH_readable(x)) return 0;
  return (int64_t)crc32_z(0, (const Bytef *)TH_bytes(x), TH_count(x) * TH_dtypeSize(x->dtype));
}
