/* The op entry. An op is defined once, by a THOp, and every use of it goes through TH_apply:
 *
 *   autocast -> checks and result shapes -> the kernel, now or deferred -> the tape
 *
 * This header also gathers what the files that define ops need. */
#pragma once

#include "TH/autograd.h"
#include "TH/copy.h"
#include "TH/pointwise.h"
#include "TH/reduce.h"
#include "TH/scope.h"
#include "TH/views.h"
#include "core/backend.h"
#include "core/global.h"
#include "core/layout.h"
#include "engine/autocast.h"
#include "engine/cuts.h"
#include "engine/registry.h"

enum { TH_MAX_OUTPUTS = 4, TH_MAX_READERS = 6 };

/* Bits that name an op's tensors. */
#define TH_IN(i) (1u << (i))
#define TH_OUT(i) (1u << (TH_MAX_READERS + (i)))

typedef struct THOp THOp;

/* One application of an op. */
typedef struct THCall {
  const THOp *op;
  const void *attrs;
  int inputCount;
  THTensor **in; /* NULL where an optional input is absent */
  THTensor *out[TH_MAX_OUTPUTS];
  bool adding;       /* whether the result is to be added to what out[0] holds: see TH_OP_CAN_ADD */
  const void *aside; /* what else `run` is to write: only for a call that is sure to run at once */
} THCall;

/* What a derivative is given, and what it fills in. */
typedef struct THGradients {
  THTensor *out[TH_MAX_OUTPUTS]; /* of the outputs; NULL for those that were not used */
  const bool *wanted;            /* for each input */
  THTensor **in; /* of the wanted inputs. The engine sums away any broadcasting; NULL means zero */
} THGradients;

/* An op's attributes are its arguments other than tensors, as a plain struct without pointers.
 * The text of the fields is kept, so that attributes can be printed, parsed and compared without
 * any code for the particular op. */
typedef struct THAttrType {
  size_t size;
  const char *fields;
} THAttrType;

/* For the one pointer among them, which cannot be captured. */
typedef int64_t THAddress;

#define TH_ATTRS(Name, ...) \
  typedef struct Name {     \
    __VA_ARGS__             \
  } Name;                   \
  __attribute__((unused)) static const THAttrType Name##Type = {sizeof(Name), #__VA_ARGS__}

enum {
  TH_OP_VIEW = 1,     /* the result views input 0: `shape` edits its geometry, and nothing runs */
  TH_OP_RANDOM = 2,   /* two equal calls give different results */
  TH_OP_CONSTANT = 4, /* the results are never tracked */
  TH_OP_CAN_ADD = 8,  /* `run` obeys `adding`, so a gradient can go straight into its accumulator */
  TH_OP_EFFECT = 16,  /* a graph has to run it, in its turn, whether or not its result is used */
  TH_OP_AUXILIARY = 32,  /* it only serves other ops, so a graph's statistics leave it out */
  TH_OP_WIDENED = 64,    /* `run` never takes narrow tensors, whatever kernels they have */
  TH_OP_CHECKS = 128,    /* it only looks at values, and may fail for what it sees */
  TH_OP_IMAGES = 256,    /* input 0 is a batch of channels, and the result keeps them last */
  TH_OP_CONVOLVES = 512, /* it is the kind of op that gains from that layout */
  TH_OP_SPARSE = 1024,   /* the result is input 1, added to the rows of zeros that input 0 names */
  TH_OP_HINTED = 2048, /* its derivative can do without its result, and does if that has changed */
  TH_OP_PLACES = 4096, /* its result may be global though no input is */
  TH_OP_COLLECTIVE = 8192 /* it communicates with other ranks */
};

#define TH_KERNEL(entry) offsetof(THKernels, entry)

struct THOp {
  const char *name;
  const THAttrType *attrs;
  unsigned flags;
  unsigned kernel;     /* TH_KERNEL of the entry that `run` calls, unless every type has it */
  THPolicy autocast;   /* the types that its operands get under an autocast */
  int extraOutputs;    /* results after the first */
  bool extrasTracked;  /* whether gradients flow through those too, if they are floating */
  unsigned optional;   /* the inputs that may be absent */
  unsigned weights;    /* the inputs that are weights or statistics, and so outlast the call */
  unsigned overwrites; /* the inputs that the first result may coincide with */
  unsigned contiguous; /* the inputs that have to be contiguous */

  /* For each input, the tensors whose values its gradient reads. The tape keeps only those; of the
   * others a derivative sees the type and the shape. */
  unsigned reads[TH_MAX_READERS];

  /* Checks the call and declares its results (see TH_declare), without reading any element. It
   * trusts no caller, since a graph file can give any op any inputs and attributes. */
  bool (*shape)(const THCall *c);

  /* Computes the results. It is skipped if they are all empty. */
  bool (*run)(const THCall *c);

  /* How many floating-point operations a call takes, for profiles. NULL if it is bound by memory.
   */
  double (*flops)(const THCall *c);

  /* Made of ops, so that it has a derivative too. Without one, a backward pass is an error. */
  void (*derive)(THScope *s, const THCall *c, THGradients *grad);

  /* What the op means, in simpler ops: it returns the first result and puts any other in c->out,
   * except one that only the op's derivative reads. A call is lowered if there is no kernel for it,
   * no derivative for a gradient that is wanted, or an input without elements. */
  THTensor *(*lower)(THScope *s, THCall *c);
  /* Says of which further calls that is so, given the set of inputs that have gradients. */
  bool (*declines)(const THCall *c, unsigned wanted);

  THCuts cuts;
};

/* The `declines` of an op that has only a lowered form, which depends on the sizes of its inputs. A
 * graph whose sizes vary so keeps the call whole until it knows them. */
static inline bool TH_awaitsSizes(const THCall *c, unsigned wanted) {
  return (void)c, (void)wanted, true;
}

/* Applies c->op and returns its first result. All of them are left in c->out. */
THTensor *TH_applyCall(THScope *s, THCall *c);

/* TH_CALL(&op, &attrs, inputs...) is such a call, and TH_apply(s, &op, &attrs, inputs...) makes and
 * applies one. An op without inputs is given NULL. */
#define TH_CALL(op, attrs, ...)                                       \
  ((THCall){op,                                                       \
            attrs,                                                    \
            sizeof((THTensor *[]){__VA_ARGS__}) / sizeof(THTensor *), \
            (THTensor *[]){__VA_ARGS__},                              \
            {NULL}})
#define TH_apply(s, op, attrs, ...) TH_applyCall(s, &TH_CALL(op, (attrs), __VA_ARGS__))

/* For recorders: TH_applyCall as if the scope had none, and its first step alone. That checks the
 * call and leaves headers without storages, unless they are views, in c->out. */
bool TH_applyNow(THScope *s, THCall *c);
bool TH_declareResults(THScope *s, THCall *c);

/* Whether the tape is to record a call, and the set of inputs that it would follow. */
bool TH_isTrackedCall(const THScope *s, const THCall *c);
unsigned TH_trackedInputs(const THScope *s, const THCall *c);

/* The device of a call's inputs. Fails, giving -1, if they are on several or one is missing. */
THDevice TH_commonDevice(const THCall *c);

/* Runs a call whose results have their storages. */
bool TH_execute(const THCall *c);

/* Calls the shape function, and checks that the call can be computed. */
bool TH_checkCall(const THCall *c);

/* Whether x's back end has the op's kernel for x's type, or for the one that it is computed in. */
bool TH_hasKernel(const THOp *op, const THTensor *x);

/* Whether x is floating, raising an error if not. */
static inline bool TH_checkFloating(const THTensor *x) {
  return TH_isFloating(x->dtype) || TH_fail("not defined for %s", TH_describeType(x));
}

/* Checks that a weight or a statistic, if there is one, has x's type or the one that x is computed
 * in. */
static inline bool TH_checkBeside(const THTensor *x, const THTensor *y) {
  return y && y->dtype == TH_computedType(x->dtype) ? TH_checkSameDevice(x, y)
                                                    : TH_checkSameType(x, y);
}

/* Checks a dimension among the attributes, which the op's function has made count from the start.
 */
static inline bool TH_checkAxis(const THTensor *x, int dim) {
  return TH_checkDim(x, &(int){dim}) &&
         (dim >= 0 || TH_fail("the dimension must count from the start, and cannot be %d", dim));
}

/* Checks that y, if there is one, has the type and the device of x, and this shape. */
static inline bool TH_checkOperand(const THTensor *x, const char *role, const THTensor *y,
                                   const THShape *shape) {
  return TH_checkSameType(x, y) && (!y || TH_sameShape(&y->shape, shape) ||
                                    TH_fail("the %s must have the size %s, and cannot be %s", role,
                                            TH_describeShape(shape), TH_describe(y)));
}

/* The same for a weight or a statistic. */
static inline bool TH_checkWeight(const THTensor *x, const char *role, const THTensor *y,
                                  const THShape *shape) {
  return TH_checkBeside(x, y) && (!y || TH_checkOperand(y, role, y, shape));
}

/* For ops that share their code, and tell each other apart by an attribute as well as by name. */
static inline bool TH_checkVariant(bool agrees, const char *attribute) {
  return agrees || TH_fail("the attribute '%s' contradicts the name of the op", attribute);
}

/* Ends a composite whose own check failed, putting its name before the message. */
static inline THTensor *TH_failedIn(const char *name) {
  TH_blame(name);
  return NULL;
}
