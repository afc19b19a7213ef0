/* What the parts of Winograd's algorithm share. patches.c takes images to points and back;
 * winograd.c does the same for kernels, and multiplies; uneven.c sums the patches that it would get
 * wrong. */
#pragma once

#include "core/backend.h"
#include "cpu/floating/pack.h"
#include "cpu/floating/transforms.h"
#include "cpu/parallel.h"

enum {
  POINTS = SIDE * SIDE, /* this and the next are for 3x3 kernels, and so the most that a job has */
  TAPS = 9,
  PANEL = TILE_COLUMNS,
  BLOCK_PATCHES = 144,
  BLOCK_PLANES = 96, /* of the input, for one piece of a panel of kernels */
};

/* The strips of a block that lie in one image. */
typedef struct Part {
  int64_t image, first, count; /* `first` within the image */
  int64_t patch;               /* the number within the block of its first patch */
} Part;

typedef struct Patch {
  int64_t number;                   /* within the block */
  int64_t top, left, rows, columns; /* of what lies inside the result */
} Patch;

/* The sum and the largest of the absolute values, over the planes that pass through each lane. */
typedef struct Magnitude {
  Vector sum, peak;
} Magnitude;

/* A panel of kernels as they were given. */
typedef struct Taps {
  const real *first;
  int64_t tapStep, planeStep;
} Taps;

/* One thread's buffers. The three of transformed values are indexed by point first. */
typedef struct Workspace {
  real *values;  /* [piece][point][patch][plane of the piece] */
  real *kernels; /* [point][plane of the piece][panel] */
  real *results; /* [point][patch][panel] */
  real *packed;  /* [position or tap][panel] */
  real *zeros;   /* a packed row of padding */
  real *sums;    /* for the weight's gradient: [panel number][plane][tap][panel] */
  int64_t *offsets;

  Magnitude *magnitudes; /* of each position of a part */
  real *map;             /* their sums, as one number each */
  Patch *uneven;         /* those of the block, in order */
  int64_t unevenCount;
  real *plainValues;  /* [uneven patch][panel number][position][panel] */
  real *plainResults; /* [uneven patch][position][panel] */
} Workspace;

typedef struct Job {
  const THTensor *x, *weight, *out; /* forWeight, the last two are gradients, and `out` is read */
  int width;                        /* of a kernel */
  const real *bias;
  const int64_t *padding;
  const real *packedWeight; /* if not NULL, in place of `weight` */
  const THTensor *residual; /* what the result is added to, or NULL */
  const THActivation *activation;
  bool flipped; /* whether the kernels are turned half round */
  bool forWeight, add, sharePanels;
  int64_t down, across; /* patches in an image */
  int64_t strips;       /* rows of patches, over the whole batch */
  int64_t blockStrips, panels;
  int64_t piece;        /* how many of the input's planes each piece has, but perhaps the last */
  Offsets lines, depth; /* in the weight: of a panel's planes, and of a piece's taps */
  const int64_t *cacheLines; /* that those kernels lie in, in bytes */
  int64_t cacheLineCount;
  int64_t valueStep, kernelStep, resultStep; /* from point to point */
  int sumCount;                              /* threads with sums; 0 if one block gives them */
  Workspace workspaces[THCPU_MAX_THREADS];
} Job;

static inline int sideOf(int width) { return PATCH + width - 1; }
static inline int64_t pointsOf(const Job *job) {
  return (int64_t)sideOf(job->width) * sideOf(job->width);
}
static inline int64_t tapsOf(const Job *job) { return (int64_t)job->width * job->width; }

/* Runs `statement` with the job's width of kernels as a constant. */
#define WITH_WIDTH(width_, job, statement) \
  do {                                     \
    if ((job)->width == 3) {               \
      enum { width_ = 3 };                 \
      statement;                           \
    } else {                               \
      enum { width_ = 2 };                 \
      statement;                           \
    }                                      \
  } while (0)

static inline real *valuesOf(const Job *job, const Workspace *w, int64_t plane) {
  return w->values + plane / job->piece * pointsOf(job) * job->valueStep + plane % job->piece;
}

static inline real *plainValuesOf(const Job *job, const Workspace *w, int64_t k, int64_t plane) {
  int64_t panel = k * TH_ceilDiv(job->x->size[1], PANEL) + plane / PANEL;
  return w->plainValues + panel * POINTS * PANEL + plane % PANEL;
}

static inline real *plainResultsOf(const Workspace *w, int64_t k) {
  return w->plainResults + k * PATCH * PATCH * PANEL;
}

/* The rows of x that a part's squares of `side` reach. */
static inline Range rowsOf(const THTensor *x, const int64_t *padding, Part part, int side) {
  int64_t top = part.first * PATCH - padding[0], first = TH_max(top, 0);
  return (Range){first, TH_min(top + (part.count - 1) * PATCH + side, x->size[2]) - first};
}

/* A block is a range of strips. These fill the workspace's values, or a panel of its results... */
void TYPED(transformInput)(const Job *job, Workspace *w, Range block);
void TYPED(transformGradient)(const Job *job, const Workspace *w, Range block, int64_t panel);

/* ...and this takes such a panel to the result, through the epilogue. */
void TYPED(storeResults)(const Job *job, const Workspace *w, Range block, int64_t panel);

/* ---- Uneven patches ---- */

/* Takes in the rows that are packed, of which `planes` are left to come with these. After a part's
 * last panel, listUneven adds its uneven patches to the workspace's. */
void TYPED(addMagnitudes)(const Workspace *w, int64_t positions, int64_t planes, bool first);
void TYPED(listUneven)(const Job *job, Workspace *w, Part part);

/* What a piece of the input's planes adds to the plain results, or to the gradients of its taps. */
void TYPED(sumUneven)(const Job *job, const Workspace *w, Taps taps, Range planes);
void TYPED(sumUnevenGradients)(const Job *job, const Workspace *w, real *sums, Range planes);

/* ---- Squares ---- */

/* Keeps a pointer that steps in a register. The compiler would tabulate the 36 on the stack. */
#define STEP(pointer, by)        \
  do {                           \
    (pointer) += (by);           \
    __asm__("" : "+r"(pointer)); \
  } while (0)

/* Transforms the square of `in` rows at from[0], from[1]... to `side` rows of points. Only the
 * columns in [first, end) are read, and the rest are zero. They lie `step` apart. */
SPECIALISED void toPoints(Transform *transform, int in, int side, const real *const *from,
                          int64_t step, int64_t first, int64_t end, real *points,
                          int64_t pointStep) {
  for (int64_t v = 0; v < PANEL; v += LANES) {
    Vector half[SIDE][SIDE] = {0};
    UNROLLED for (int j = 0; j < in; j++) {
      Vector column[SIDE] = {0}, result[SIDE] = {0};
      if (j >= first && j < end) {
        UNROLLED for (int i = 0; i < in; i++) column[i] = load(from[i] + j * step + v);
        transform(result, column);
      }
      UNROLLED for (int i = 0; i < side; i++) half[i][j] = result[i];
    }
    real *to = points + v;
    UNROLLED for (int i = 0; i < side; i++) {
      Vector result[SIDE];
      transform(result, half[i]);
      UNROLLED for (int j = 0; j < side; j++) {
        store(to, result[j]);
        STEP(to, pointStep);
      }
    }
  }
}

/* Transforms one vector of each point to a square of `out` rows. */
SPECIALISED void fromPoints(Transform *transform, int side, int out, const real *points,
                            int64_t pointStep, Vector *square) {
  Vector half[SIDE][SIDE];
  UNROLLED for (int i = 0; i < side; i++) {
    Vector row[SIDE] = {0};
    UNROLLED for (int j = 0; j < side; j++) {
      row[j] = load(points);
      STEP(points, pointStep);
    }
    transform(half[i], row);
  }
  UNROLLED for (int j = 0; j < out; j++) {
    Vector column[SIDE] = {0}, result[SIDE];
    UNROLLED for (int i = 0; i < side; i++) column[i] = half[i][j];
    transform(result, column);
    UNROLLED for (int i = 0; i < out; i++) square[i * out + j] = result[i];
  }
}
