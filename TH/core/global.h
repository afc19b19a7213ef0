/* All that the rest of TH knows of global tensors, which are built on it. */
#pragma once

#include "TH/global.h"
#include "TH/scope.h"

/* What makes a storage global. Its placement takes it for a vector, so the `block` of a split
 * counts elements, and its `dim` only remembers the tensor that it was made for. The storage has
 * the size 0, so code that would read elements by itself fails in TH_readable. */
typedef struct THGlobal {
  THPlacement placement;
  int64_t count;       /* of the elements on all ranks */
  int64_t address;     /* see TH_addressOf. It is 0 in a capture */
  THTensor piece;      /* a contiguous vector. It is blank in a capture */
  struct THLoan *loan; /* see global/lending.c */
  uint32_t version;    /* for a narrow copy that shares a loan: that of the original */
} THGlobal;

static inline THGlobal *TH_globalOf(const THTensor *x) {
  return x && x->storage ? x->storage->global : NULL;
}

/* How many elements the views of a storage may span. */
static inline int64_t TH_wholeSize(const THStorage *storage) {
  return storage->global ? storage->global->count : storage->size;
}

struct THCall;

/* The one way into TH/global. */
typedef struct THDispatch {
  /* Takes the place of TH_applyCall. */
  bool (*apply)(THScope *s, struct THCall *c);

  /* x placed as `like` is, which has its shape. Either may be local, and `like` NULL for that. */
  THTensor *(*placedLike)(THScope *s, THTensor *x, const THTensor *like);

  /* A local x as a tensor that is broadcast wherever `like` is global: the first rank's, unless all
   * are known to be alike. */
  THTensor *(*sharedLike)(THScope *s, THTensor *x, const THTensor *like, bool areAlike);

  /* These write to a global x. They neither check nor record it. */
  bool (*write)(THScope *s, THTensor *x, THTensor *value);
  bool (*fill)(THScope *s, THTensor *x, double value);

  /* Replaces a global tensors[0] and the others, which may be NULL, by this rank's pieces in its
   * placement. Those in the set `written` have to be placed so already. */
  bool (*takePieces)(THScope *s, int count, THTensor **tensors, unsigned written);

  /* Adds g to the accumulator of a leaf that is placed so. It may be on its way until `settle`. */
  void (*accumulate)(THScope *s, THTensor *grad, THTensor *g, const THPlacement *leaf);
  void (*settle)(THScope *s);

  double (*item)(const THTensor *x);
  void (*release)(THGlobal *global);
} THDispatch;

/* NULL until there is a mesh, so that other programs pay one test. */
extern const THDispatch *TH_dispatch;

/* THD's functions, which it gives once it has joined a job. See dist/THD.h. */
struct THDCall;
struct THDWork;

typedef struct THCommunicator {
  struct THDWork *(*start)(THScope *s, const struct THDCall *call);
  void (*settle)(struct THDWork *work);
  bool (*wait)(struct THDWork *work);
  void (*release)(struct THDWork *work);
  bool (*reachesDevices)(void);
} THCommunicator;

TH_API void TH_setCommunicator(const THCommunicator *calls);
