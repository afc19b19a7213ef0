#include "cpu/floating/pack.h"

#include <stdlib.h>

int64_t TYPED(axisLength)(const Axis *axis) {
  int64_t length = 1;
  for (int d = 0; d < axis->dims; d++) length *= axis->size[d];
  return length;
}

/* The same axis in as few dimensions as it can have, which makes its runs long. */
static Axis merged(const Axis *axis) {
  Axis fewer = {1, {1}, {0}};
  for (int d = 0; d < axis->dims; d++) {
    int last = fewer.dims - 1;
    if (axis->size[d] == 1) continue;
    if (fewer.size[last] > 1 && fewer.stride[last] != axis->size[d] * axis->stride[d]) {
      extendAxis(&fewer, axis->size[d], axis->stride[d]);
      continue;
    }
    fewer.size[last] *= axis->size[d];
    fewer.stride[last] = axis->stride[d];
  }
  return fewer;
}

void TYPED(listOffsets)(int64_t *buffer, const Axis *axis, int64_t first, int64_t count) {
  if (axis->dims == 1) {
    for (int64_t i = 0; i < count; i++) buffer[i] = (first + i) * axis->stride[0];
    return;
  }
  const Axis fewer = merged(axis);
  axis = &fewer;
  int64_t index[AXIS_DIMS] = {0}, offset = 0;
  int last = axis->dims - 1;
  for (int d = last; d >= 0 && first > 0; first /= axis->size[d--]) {
    index[d] = first % axis->size[d];
    offset += index[d] * axis->stride[d];
  }
  while (count > 0) {
    int64_t length = TH_min(count, axis->size[last] - index[last]), stride = axis->stride[last];
    for (int64_t i = 0; i < length; i++, offset += stride) *buffer++ = offset;
    count -= length;
    index[last] += length;
    for (int d = last; d > 0 && index[d] == axis->size[d]; index[--d]++) {
      offset += axis->stride[d - 1] - axis->size[d] * axis->stride[d];
      index[d] = 0;
    }
  }
}

Offsets TYPED(surveyOffsets)(const int64_t *at, int64_t count) {
  int64_t largest = at[0], ones = 0, twos = 0;
  for (int64_t i = 1; i < count; i++) {
    largest = TH_max(largest, at[i]);
    ones += at[i] - at[i - 1] == 1;
    twos += at[i] - at[i - 1] == 2;
  }
  return (Offsets){at, count, largest, twos > ones ? 2 : 1, count - TH_max(ones, twos)};
}

int64_t TYPED(thinOffsets)(int64_t *buffer, const int64_t *at, int64_t count, Elements x) {
  int64_t kept = 0, size = elementSize(x);
  for (int64_t i = 0; i < count; i++)
    if (kept == 0 || (uint64_t)(at[i] * size - buffer[kept - 1]) >= 64)
      buffer[kept++] = at[i] * size;
  return kept;
}

int64_t TYPED(listLines)(const char **list, int64_t most, Elements x, int64_t *lines,
                         int64_t lineCount, int64_t *depth, int64_t depthCount) {
  int64_t fewLines = TYPED(thinOffsets)(lines, lines, lineCount, x);
  int64_t fewSteps = TYPED(thinOffsets)(depth, depth, depthCount, x), count = 0;
  /* The inner loop runs along memory, which the processor then follows too. */
  bool alongLines = fewLines * depthCount < fewSteps * lineCount;
  const int64_t *outer = alongLines ? depth : lines, *inner = alongLines ? lines : depth;
  int64_t outerCount = alongLines ? fewSteps : fewLines, length = alongLines ? fewLines : fewSteps;
  for (int64_t n = 0; n < outerCount && count + length <= most; n++, count += length)
    for (int64_t i = 0; i < length; i++) list[count + i] = x.data + outer[n] + inner[i];
  return count;
}

/* How many offsets from `first` on belong to one run, up to a vector's worth. */
SPECIALISED int64_t chunkAt(const Offsets *offsets, int64_t first, int64_t step) {
  const int64_t *at = offsets->at + first;
  int64_t length = 1, most = TH_min(LANES, offsets->count - first);
  if (offsets->runs == 1) return most;
  while (length < most && at[length] == at[0] + length * step) length++;
  return length;
}

SPECIALISED Vector loadEvery(Elements x, int64_t at, int64_t step) {
  return step == 1 ? loadFrom(x, at) : evenLanes(loadFrom(x, at), loadFrom(x, at + LANES));
}

/* The lines lie side by side in memory, in `chunks` pieces. Each store overwrites the excess of the
 * one before. */
SPECIALISED void copyChunks(real *panel, int64_t width, THDtype dtype, char *const *from,
                            const int64_t *to, int chunks, int64_t step, Offsets depth) {
  for (int64_t k = 0; k < depth.count; k++, panel += width) {
    int64_t offset = depth.at[k];
    for (int i = 0; i < chunks; i++)
      store(panel + to[i], loadEvery((Elements){from[i], dtype}, offset, step));
  }
}

SPECIALISED void packByCopying(real *panel, int64_t width, Elements data, const Offsets *lines,
                               const Offsets *depth, int64_t step) {
  char *from[TILE_COLUMNS + TILE_ROWS];
  int64_t to[TILE_COLUMNS + TILE_ROWS];
  int chunks = 0;
  for (int64_t i = 0; i < lines->count; i += chunkAt(lines, i, step), chunks++) {
    from[chunks] = skip(data, lines->at[i]).data;
    to[chunks] = i;
  }
  switch (chunks) {
    case 1: copyChunks(panel, width, data.dtype, from, to, 1, step, *depth); break;
    case 2: copyChunks(panel, width, data.dtype, from, to, 2, step, *depth); break;
    case 3: copyChunks(panel, width, data.dtype, from, to, 3, step, *depth); break;
    default: copyChunks(panel, width, data.dtype, from, to, chunks, step, *depth);
  }
}

/* Each line runs along the depth, so squares are read and transposed. The last lines go first, as
 * their excess lands on the first lines of the following rows. */
SPECIALISED void packByTransposing(real *panel, int64_t width, Elements data, const Offsets *lines,
                                   Offsets depth, int64_t step) {
  THDtype dtype = data.dtype;
  for (int64_t first = (lines->count - 1) / LANES * LANES; first >= 0; first -= LANES) {
    char *from[LANES];
    for (int i = 0; i < LANES; i++)
      from[i] = skip(data, lines->at[TH_min(first + i, lines->count - 1)]).data;
    for (int64_t k = 0, length; k < depth.count; k += length) {
      int64_t offset = depth.at[k];
      real *to = panel + k * width + first;
      length = chunkAt(&depth, k, step);
      if (length == 1) {
        UNROLLED for (int i = 0; i < LANES; i++) to[i] =
            valueAt((Elements){from[i], dtype}, offset);
        continue;
      }
      Vector square[LANES];
      UNROLLED for (int i = 0; i < LANES; i++) square[i] =
          loadEvery((Elements){from[i], dtype}, offset, step);
      transposeSquare(square);
      UNROLLED for (int i = 0; i < LANES; i++) store(to + i * width, square[i]);
    }
  }
}

SPECIALISED void packAs(real *panel, int64_t width, Elements data, const char *end,
                        const Offsets *lines, const Offsets *depth) {
  bool mayOverread =
      (lines->largest + depth->largest + 2L * LANES) * elementSize(data) <= end - data.data;
  if (mayOverread && 3 * lines->runs <= lines->count) {
    if (lines->step == 1)
      packByCopying(panel, width, data, lines, depth, 1);
    else
      packByCopying(panel, width, data, lines, depth, 2);
  } else if (mayOverread ? 2 * depth->runs <= depth->count
                         : isContiguous(depth) && depth->count % LANES == 0) {
    if (depth->step == 1)
      packByTransposing(panel, width, data, lines, *depth, 1);
    else
      packByTransposing(panel, width, data, lines, *depth, 2);
  } else {
    for (int64_t i = 0; i < lines->count; i++) {
      Elements line = skip(data, lines->at[i]);
      for (int64_t k = 0; k < depth->count; k++) panel[k * width + i] = valueAt(line, depth->at[k]);
    }
  }
}

void TYPED(pack)(real *panel, int64_t width, Elements data, const char *end, const Offsets *lines,
                 const Offsets *depth) {
  WITH_KNOWN_TYPE(data, packAs(panel, width, data, end, lines, depth));
}

/* The lines lie side by side, so each stretch of them is read once and dealt out to the panels. To
 * fill a panel at a time would revisit cache lines that a stride of a power of two has evicted. */
SPECIALISED void deal(real *panels, int64_t width, int64_t step, Elements x, int64_t lines,
                      Offsets depth) {
  enum { TOGETHER = 4, AHEAD = 8 };
  for (int64_t first = 0; first < depth.count; first += TOGETHER) {
    Elements from[TOGETHER], ahead[TOGETHER];
    UNROLLED for (int k = 0; k < TOGETHER; k++) {
      from[k] = skip(x, depth.at[TH_min(first + k, depth.count - 1)]);
      ahead[k] = skip(x, depth.at[TH_min(first + k + AHEAD, depth.count - 1)]);
    }
    real *to = panels + first * width;
    for (int64_t i = 0; i < lines; i += width, to += step)
      UNROLLED for (int k = 0; k < TOGETHER; k++) {
        __builtin_prefetch(skip(ahead[k], i).data);
        UNROLLED for (int64_t j = 0; j < width; j += LANES)
            store(to + k * width + j, loadFrom(typedAs(x, from[k]), i + j));
      }
  }
}

void TYPED(packBlock)(real *panels, int64_t width, int64_t step, const Matrix *matrix,
                      const Offsets *lines, const Offsets *depth) {
  Elements x = matrix->x;
  int64_t dealt = 0; /* so many lines, whose last vector does not reach past the end */
  if (isContiguous(lines) && lines->count > 1) {
    int64_t room = (matrix->end - x.data) / elementSize(x) - lines->at[0] - depth->largest;
    int64_t excess = TH_ceilDiv(width, LANES) * LANES - width;
    dealt = TH_min(lines->count, TH_max(room - excess, 0) / width * width);
    Elements from = skip(x, lines->at[0]);
    if (width == TILE_ROWS)
      WITH_KNOWN_TYPE(from, deal(panels, TILE_ROWS, step, from, dealt, *depth));
    else
      WITH_KNOWN_TYPE(from, deal(panels, TILE_COLUMNS, step, from, dealt, *depth));
    if (dealt == lines->count) return;
  }
  /* If the panels share cache lines, each few of those are used up before the next are read. */
  bool shareLines = lines->count > 1 && llabs(lines->at[1] - lines->at[0]) * elementSize(x) < 64;
  Range part;
  FOR_BLOCKS(part, ((Range){0, depth->count}), shareLines ? 128 : depth->count, LANES) {
    Offsets deep = TYPED(surveyOffsets)(depth->at + part.first, part.count);
    real *panel = panels + dealt / width * step + part.first * width;
    for (int64_t i = dealt; i < lines->count; i += width, panel += step) {
      Offsets some = TYPED(surveyOffsets)(lines->at + i, TH_min(width, lines->count - i));
      TYPED(pack)(panel, width, x, matrix->end, &some, &deep);
    }
  }
}

SPECIALISED void put(Elements x, int64_t at, Vector v, bool add) {
  storeTo(x, at, add ? loadFrom(x, at) + v : v);
}

SPECIALISED void unpackAs(Elements data, const real *panel, const Offsets *lines,
                          const Offsets *depth, bool add) {
  bool bySquares = isContiguous(depth) && depth->count >= LANES;
  int64_t whole = bySquares ? lines->count / LANES * LANES : 0;
  /* The last square overlaps the one before, unless that would add twice. */
  int64_t deep = add ? depth->count / LANES * LANES : depth->count;
  for (int64_t first = 0; first < whole; first += LANES)
    for (int64_t next = 0; next < deep; next += LANES) {
      int64_t k = TH_min(next, deep - LANES);
      Vector square[LANES];
      UNROLLED for (int i = 0; i < LANES; i++) square[i] =
          load(panel + (k + i) * TILE_COLUMNS + first);
      transposeSquare(square);
      UNROLLED for (int i = 0; i < LANES; i++)
          put(data, lines->at[first + i] + depth->at[0] + k, square[i], add);
    }
  bool byRows = isContiguous(lines) && lines->count == TILE_COLUMNS;
  for (int64_t k = whole == lines->count ? deep : 0; k < depth->count; k++) {
    Elements to = skip(data, depth->at[k]);
    const real *row = panel + k * TILE_COLUMNS;
    if (byRows && whole == 0)
      for (int64_t i = 0; i < TILE_COLUMNS; i += LANES)
        put(to, lines->at[0] + i, load(row + i), add);
    else
      for (int64_t i = k < deep ? whole : 0; i < lines->count; i++)
        setValue(to, lines->at[i], add ? valueAt(to, lines->at[i]) + row[i] : row[i]);
  }
}

void TYPED(unpack)(Elements data, const real *panel, const Offsets *lines, const Offsets *depth,
                   bool add) {
  if (add)
    WITH_KNOWN_TYPE(data, unpackAs(data, panel, lines, depth, true));
  else
    WITH_KNOWN_TYPE(data, unpackAs(data, panel, lines, depth, false));
}
