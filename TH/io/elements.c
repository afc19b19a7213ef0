/* Runs of elements in a file, and their binary encodings. */
#include <inttypes.h>
#include <math.h>

#include "core/layout.h"
#include "io/file.h"

enum { BATCH = 512 };

static bool isNative(const THFile *file, THDtype dtype) {
  return !file->swapped && TH_widthInFile(file, dtype) == 1 << TH_dtypeShift(dtype);
}

static void swapBytes(void *data, int width, int64_t count) {
  for (char *element = data; count > 0; count--, element += width) {
    for (int low = 0, high = width - 1; low < high; low++, high--) {
      char byte = element[low];
      element[low] = element[high];
      element[high] = byte;
    }
  }
}

/* Spreads 4-byte longs over 8 bytes each, in place, from the last to the first. */
static void widenLongs(void *data, int64_t count) {
  while (count-- > 0) {
    int32_t value;
    memcpy(&value, (char *)data + 4 * count, 4);
    memcpy((char *)data + 8 * count, &(int64_t){value}, 8);
  }
}

static bool narrowLongs(int32_t *narrow, const int64_t *wide, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    narrow[i] = (int32_t)wide[i];
    if (narrow[i] != wide[i]) return TH_fail("%" PRId64 " does not fit a long of 4 bytes", wide[i]);
  }
  return true;
}

static int64_t readBinary(THFile *file, THDtype dtype, void *data, int64_t count) {
  int width = TH_widthInFile(file, dtype);
  int64_t bytes = TH_take(file, data, count * width);
  if (bytes < count * width) count = bytes / width;
  if (file->swapped) swapBytes(data, width, count);
  if (dtype == TH_LONG && file->shortLongs) widenLongs(data, count);
  return count;
}

static bool writeBinary(THFile *file, THDtype dtype, const char *data, int64_t count) {
  int width = TH_widthInFile(file, dtype), shift = TH_dtypeShift(dtype);
  if (isNative(file, dtype)) return TH_writeBytes(file, data, count << shift);
  int32_t batch[2 * BATCH] = {0};
  for (int64_t done = 0; done < count; done += BATCH) {
    int64_t size = TH_min(count - done, BATCH);
    const void *elements = data + (done << shift);
    if (width == 1 << shift)
      memcpy(batch, elements, size * width);
    else if (!narrowLongs(batch, elements, size))
      return false;
    if (file->swapped) swapBytes(batch, width, size);
    if (!TH_writeBytes(file, batch, size * width)) return false;
  }
  return true;
}

static bool isText(const THFile *file, THDtype dtype) {
  return !file->binary && TH_dtypeShift(dtype) > 0;
}

static bool endsInLine(const THFile *file, int64_t count) {
  return !file->binary && file->spaced && count > 0;
}

double TH_readElements(THFile *file, THDtype dtype, void *data, int64_t count, bool last) {
  int64_t done = (isText(file, dtype) ? TH_readText : readBinary)(file, dtype, data, count);
  if (done < count) {
    TH_setError(TH_INVALID, "read error: the file ends too soon, after %" PRId64 " bytes",
                file->position);
  } else if (last && endsInLine(file, count)) {
    int next = TH_peekByte(file);
    if (next == '\n')
      TH_skipByte(file);
    else if (file->strict && next != EOF && !isText(file, dtype))
      TH_setError(TH_INVALID, "read error: expected a line end after %" PRId64 " bytes",
                  file->position);
  }
  return done;
}

bool TH_writeElements(THFile *file, THDtype dtype, const void *data, int64_t count) {
  bool written = isText(file, dtype) ? TH_writeText(file, dtype, data, count)
                                     : writeBinary(file, dtype, data, count);
  return written && (!endsInLine(file, count) || TH_writeBytes(file, "\n", 1));
}

double TH_readNumber(THFile *file, THDtype dtype) {
  double element;
  bool read = TH_readElements(file, dtype, &element, 1, true) == 1 && !TH_failed();
  return read ? TH_load(dtype, &element) : NAN;
}

bool TH_writeNumber(THFile *file, THDtype dtype, double value) {
  double element;
  TH_store(dtype, &element, value);
  return TH_writeElements(file, dtype, &element, 1);
}
