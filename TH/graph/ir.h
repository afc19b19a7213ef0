/* The IR: straight-line code in SSA form, whose instructions are calls of the ordinary ops.
 *
 * A value is a tensor with a shape and strides but no elements. An op that is applied to values in
 * a block's scope adds an instruction to the block, and its own shape function checks that. So a
 * pass, like a derivative, is written with the functions that eager code uses. Strides are only a
 * choice of layout: no instruction's result depends on them. */
#pragma once

#include "core/scope.h"
#include "engine/op.h"

typedef struct THInstruction THInstruction;

typedef struct THValue {
  THTensor tensor; /* first, so that the tensors of a call are its values */
  THStorage storage;
  THInstruction *source;
  struct THValue *memory; /* the value that it is a view of, or itself */
  int id;                 /* counts from 0 through the block */
  int uses;
  bool differentiable; /* a gradient will flow through it */
  bool fixed;          /* it derives only from states that the graph leaves alone */
  bool isCopied;       /* to the leftovers of a capture */
  int depth;           /* of the ops that it derives from constants by; 0 if from anything else */
  THDims varies;       /* the dimensions whose sizes follow those of the inputs */
  THTensor *image;     /* what has taken its place in the block that is being made from this one */
  THTensor *sample;    /* its elements, if they have been computed: see evaluate.h */
} THValue;

/* How the number at an offset in an instruction's attributes follows from sizes: see formula.h. */
typedef struct THFormula {
  struct THFormula *next;
  size_t offset;
  char text[];
} THFormula;

struct THInstruction {
  THCall call;
  THFormula *formulas; /* only for printing: a pass drops them */
  char *place;         /* in the source; NULL if unknown */
  int position;
  THValue results[];
};

typedef struct THBlock {
  THRecorder recorder;
  THScope *scope;
  THInstruction **at;
  int count, room, valueCount;
  const char *place;   /* of the instructions that are added next */
  bool differentiated; /* it holds its backward pass, so nothing in it is differentiable */
} THBlock;

THBlock *TH_newBlock(void);
void TH_freeBlock(THBlock *block);

bool TH_addFormula(THInstruction *instruction, size_t offset, const char *text);

/* Drops the instructions that have no effect and lead to none, and counts the uses of the rest. */
void TH_sweep(THBlock *block);

/* Numbers instructions and values again, after their order has been changed. */
void TH_renumber(THBlock *block);

/* Checks what no single op can: that values precede their uses, and the rules of structure.h. */
bool TH_verify(const THBlock *block);

static inline THValue *TH_value(const THTensor *x) { return (THValue *)x; }
static inline const THCall *TH_sourceCall(const THTensor *x) { return &TH_value(x)->source->call; }
static inline int TH_resultCount(const THCall *c) { return c->op->extraOutputs + 1; }

static inline int64_t TH_bytesOf(const THValue *value) {
  return TH_extent(&value->tensor) << TH_dtypeShift(value->tensor.dtype);
}

/* Whether leaving the call out, or running it out of turn, could be noticed. */
static inline bool TH_hasEffect(const THCall *c) {
  return c->op->flags & (TH_OP_EFFECT | TH_OP_RANDOM);
}

/* TH_applyCall for a call that was made for inputs of other strides. */
THTensor *TH_reapply(THScope *s, THCall *c);

/* ---- Rewriting (rewrite.c) ----
 *
 * A pass never edits a block. It makes a new one, by copying each instruction or putting others in
 * its place, and what is left without uses is swept away. */

typedef struct THRewrite {
  THBlock *to;
  THScope *s; /* that of the new block */
  const THInstruction *old;
  bool automatic; /* the pass was not asked for by name, so it should act only where that gains */
  void *context;
} THRewrite;

/* Is given the old instruction's call, on the images of its inputs. Returns what takes the place of
 * its first result, having put any others in c->out, or NULL to have it copied. The uses of a value
 * in the new block are those that its originals had. */
typedef THTensor *THRule(THRewrite *r, THCall *c);

/* That call. Its list of inputs is for the caller to free. */
THCall TH_onImages(const THInstruction *old);

/* `rule` may be NULL. Inputs and states come first in the new block. */
THBlock *TH_rewrite(const THBlock *from, THRule *rule, bool automatic, void *context);
