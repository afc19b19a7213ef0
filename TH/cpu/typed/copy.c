/* Strided copies, conversions and fills. */
#include "core/narrow.h"
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/elements.h"

#define FROM_FLOATING(x) EITHER((real)(x), (real)TH_toInteger(x))
#define FROM_SIGNED(x) ((real)(x))
#define FROM_UNSIGNED(x) ((real)(x))
#define WIDENED(dtype, x) \
  __builtin_choose_expr(TH_NARROW_TYPES >> (dtype)&1, TH_widenBits(dtype, x), x)

typedef void Converter(char *out, int64_t outStep, const char *in, int64_t inStep, int64_t length);

/* `value` is an expression of the element x. */
#define CONVERTER(name, Source, value)                                                           \
  SPECIALISED real name##Element(Source x) { return value; }                                     \
  static void name(char *out, int64_t outStep, const char *in, int64_t inStep, int64_t length) { \
    if (outStep == sizeof(real) && inStep == sizeof(Source))                                     \
      for (int64_t i = 0; i < length; i++)                                                       \
        ((real *)out)[i] = name##Element(((const Source *)in)[i]);                               \
    else                                                                                         \
      for (int64_t i = 0; i < length; i++)                                                       \
        *(real *)(out + i * outStep) = name##Element(*(const Source *)(in + i * inStep));        \
  }

#define TH_DTYPE(ID, Name, Element, kind, ...) \
  CONVERTER(from##Name, Element, FROM_##kind(WIDENED(TH_##ID, x)))
#include "TH/dtypes.def"
CONVERTER(fromStrided, real, x)

#ifdef THCPU_TYPE_float
/* No compiler finds the processor's own conversion by itself. */
static void fromHalves(char *out, int64_t outStep, const char *in, int64_t inStep, int64_t length) {
  (void)outStep;
  TYPED(loadRun)((float *)out, (Elements){(char *)in, TH_HALF}, inStep / 2, length);
}
#endif

static void fromSame(char *out, int64_t outStep, const char *in, int64_t inStep, int64_t length) {
  if (outStep == sizeof(real) && inStep == sizeof(real)) {
    memmove(out, in, length * sizeof(real));
  } else if (outStep == sizeof(real) && inStep == 0) {
    real value = *(const real *)in;
    for (int64_t i = 0; i < length; i++) ((real *)out)[i] = value;
  } else {
    fromStrided(out, outStep, in, inStep, length);
  }
}

typedef struct Copy {
  THLoop loop;
  Converter *convert;
  int64_t rows, band, columns, outStride, inStride; /* of a transposition */
} Copy;

static void copyRuns(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Copy *copy = context;
  const THLoop *loop = &copy->loop;
  /* The processor does not foresee short runs with gaps between them, as a concatenation has. That
   * matters where they are not in a cache. */
  int64_t bytes = loop->size[0] * loop->step[0][0];
  bool gaps = loop->dim > 1 && loop->step[0][0] == sizeof(real) && bytes <= 4096 &&
              loop->step[1][0] > bytes && loop->count * (int64_t)sizeof(real) > 1 << 20;
  int64_t ahead = gaps ? TH_ceilDiv(2048, bytes) * loop->step[1][0] : 0;
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run)) {
    for (int64_t at = 0; gaps && at < bytes; at += 64)
      __builtin_prefetch(run.data[0] + ahead + at, 1);
    copy->convert(run.data[0], loop->step[0][0], run.data[1], loop->step[0][1], run.length);
  }
}

/* A transposition goes a band of rows at a time, so that it reads runs of several cache lines. */
enum { BAND = sizeof(real) > 4 ? 64 : 128 };

/* out[r][c] = in[c][r] for `rows` rows. It writes whole cache lines, since rows a power of two
 * apart would evict each other's halves. The last squares overlap those before. */
static void transposeBand(const Copy *copy, real *out, const real *in, int64_t rows) {
  enum { WIDTH = 64 / sizeof(real) };
  const int64_t columns = copy->columns, inStride = copy->inStride, outStride = copy->outStride;
  if (rows < LANES || columns < LANES) {
    for (int64_t r = 0; r < rows; r++)
      for (int64_t c = 0; c < columns; c++) out[r * outStride + c] = in[c * inStride + r];
    return;
  }
  Vector lines[WIDTH / LANES][BAND];
  for (int64_t first = 0; first < columns; first += WIDTH) {
    int64_t at[WIDTH / LANES];
    for (int64_t v = 0; v < WIDTH / LANES; v++) {
      at[v] = TH_min(first + v * LANES, columns - LANES);
      for (int64_t next = 0; next < rows; next += LANES) {
        int64_t r = TH_min(next, rows - LANES);
        Vector square[LANES];
        for (int i = 0; i < LANES; i++) square[i] = load(in + (at[v] + i) * inStride + r);
        for (int i = 0; i < LANES && next % WIDTH == 0; i++)
          __builtin_prefetch(in + (at[v] + WIDTH + i) * inStride + r);
        transposeSquare(square);
        for (int i = 0; i < LANES; i++) lines[v][r + i] = square[i];
      }
    }
    for (int64_t r = 0; r < rows; r++) {
      __builtin_prefetch(out + r * outStride + first + 2L * WIDTH - 1, 1);
      for (int64_t v = 0; v < WIDTH / LANES; v++) store(out + r * outStride + at[v], lines[v][r]);
    }
  }
}

static void transposeBands(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Copy *copy = context;
  const THLoop *loop = &copy->loop;
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run))
    for (int64_t i = 0; i < run.length; i++)
      transposeBand(copy, (real *)(run.data[0] + i * loop->step[0][0]),
                    (const real *)(run.data[1] + i * loop->step[0][1]),
                    TH_min(copy->band, copy->rows - (run.index[0] + i) * copy->band));
}

/* If the two sides are contiguous along different dimensions, makes the loop one over bands. */
static bool planTransposition(Copy *copy, int threads) {
  THLoop *loop = &copy->loop;
  int d = 1;
  while (d < loop->dim && loop->step[d][1] != sizeof(real)) d++;
  if (d == loop->dim || loop->step[0][0] != sizeof(real) ||
      loop->step[0][1] <= (int64_t)sizeof(real))
    return false;
  copy->rows = loop->size[d];
  copy->columns = loop->size[0];
  copy->outStride = loop->step[d][0] / (int64_t)sizeof(real);
  copy->inStride = loop->step[0][1] / (int64_t)sizeof(real);
  int64_t matrices = loop->count / (copy->rows * copy->columns);
  int64_t sharers = matrices % threads == 0 ? 1 : threads;
  int64_t bands = TH_ceilDiv(copy->rows, BAND * sharers) * sharers;
  copy->band = TH_ceilDiv(copy->rows, bands * LANES) * LANES;
  loop->size[0] = TH_ceilDiv(copy->rows, copy->band);
  loop->count = matrices * loop->size[0];
  loop->size[d] = 1;
  for (int i = 0; i < 2; i++) loop->step[0][i] = copy->band * loop->step[d][i];
  return true;
}

void TYPED(copy)(const THTensor *out, const THTensor *in) {
  static Converter *const converters[] = {
#define TH_DTYPE(ID, Name, ...) from##Name,
#include "TH/dtypes.def"
  };
  Copy copy;
  THLoop_init(&copy.loop, THLOOP_BY_MEMORY, 2, (const THTensor *[]){out, in});
  copy.convert = in->dtype == out->dtype ? fromSame : converters[in->dtype];
#ifdef THCPU_TYPE_float
  if (in->dtype == TH_HALF && copy.loop.step[0][0] == sizeof(real)) copy.convert = fromHalves;
#endif
  /* A cache gives about 32 bytes a cycle, however wide the vectors are. */
  int threads = THCpu_threadsFor(copy.loop.count / TH_min(LANES, 32 / sizeof(real)), 1);
  bool transposing = in->dtype == out->dtype && planTransposition(&copy, threads);
  THCpu_sweep(threads, copy.loop.count, transposing ? transposeBands : copyRuns, &copy);
}

void TYPED(fill)(const THTensor *out, double value) {
  real element;
  TH_store(out->dtype, &element, value);
  THStorage storage = {.data = &element};
  THTensor scalar;
  scalar.storage = &storage;
  scalar.offset = scalar.dim = 0;
  scalar.dtype = out->dtype;
  TYPED(copy)(out, &scalar);
}
