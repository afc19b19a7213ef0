/* Cuts lines of results into even patches, and lists the rest as windows. */
#include "cpu/floating/even.h"
#include "cpu/floating/linework.h"

static void measureRows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Work *w = context;
  const Rows rows = judgedRows(w);
  for (int64_t row = begin; row < end; row++) {
    Vector sums = {0}, peaks = {0};
    FOR_LANES_OF(v, rows) {
      Vector size = absolute(load(rowAt(rows, row) + v));
      sums += size, peaks = larger(peaks, size);
    }
    w->sizes[row] = (Size){sumOfLanes(sums), largestLane(peaks)};
  }
}

static Size joined(Size a, Size b) {
  return (Size){a.sum + b.sum, a.peak > b.peak ? a.peak : b.peak};
}

static bool isEvenPatch(const Work *w, Place patch) {
  Size whole = {0};
  real windows[PATCH] = {0}, least = MOST_MAGNITUDE;
  for (int i = 0; w->pass == FOR_INPUT && i < PATCH; i++) {
    Size own = w->sizes[patch.out + i * w->layout.resultStep];
    windows[i] = own.sum, whole = joined(whole, own);
  }
  for (int64_t n = 0; w->pass != FOR_INPUT && n < w->layout.triples; n++) {
    const Size *sizes = w->sizes + patch.x + w->tapRows[w->triples[n].first];
    for (int64_t j = 0; j < PATCH - 1 + w->triples[n].taps; j++)
      whole = joined(whole, sizes[j * w->valueStep]);
    for (int64_t k = 0; k < w->triples[n].taps; k++)
      for (int i = 0; i < PATCH; i++) windows[i] += sizes[(i + k) * w->valueStep].sum;
  }
  for (int i = 0; i < PATCH; i++) least = windows[i] < least ? windows[i] : least;
  return holdsItsShare(least, whole.sum, whole.peak);
}

/* Each method's places stay in the order of their rows. */
static void listLine(Work *w, int64_t line) {
  const int64_t step = w->layout.resultStep, length = w->lineLength, stride = w->layout.stride;
  int64_t row;
  TYPED(listOffsets)(&row, &w->lines, line, 1);
  memset(w->inPatch, 0, length * sizeof *w->inPatch);
  for (int64_t t = 0; t < length; t++) {
    Place place = {row + t * stride, line * length + t};
    if (w->inPatch[t]) continue;
    if (t + (PATCH - 1) * step < length && isEvenPatch(w, place)) {
      for (int i = 1; i < PATCH; i++) w->inPatch[t + i * step] = true;
      w->byPoints.places[w->byPoints.count++] = place;
    } else {
      w->byWindows.places[w->byWindows.count++] = place;
    }
  }
}

void TYPED(listPlaces)(Work *w, int64_t samples) {
  THCpu_split(w->threads, samples * judgedRows(w).length, measureRows, w);
  w->byPoints.count = w->byWindows.count = 0;
  for (int64_t line = 0; line < samples * w->out.length / w->lineLength; line++) listLine(w, line);
}
