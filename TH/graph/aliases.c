#include "graph/aliases.h"

#include <stdlib.h>

#include "autograd/tape.h"
#include "core/tensor.h"
#include "engine/defer.h"
#include "global/reshard.h"
#include "graph/evaluate.h"
#include "graph/leftovers.h"
#include "graph/overlaps.h"
#include "graph/structure.h"
#include "ops/known.h"
#include "ops/strided.h"

enum { MAX_DEPTH = 10000 };

/* A constant is computed once it has taken more ops than this, as one that is set element by
 * element does. */
enum { MAX_CONSTANT_DEPTH = 256 };

/* A trial of sizes far beyond those in use fails rather than fill the memory. */
enum { MOST_TRIAL_ELEMENTS = 1 << 26 };

typedef struct THAlias {
  THPending pending; /* of the storage of a root whose value is a constant */
  THTensor header;
  struct THAlias *parent, *root, *next;
  struct THAlias *sibling; /* the next root in the same storage */
  int depth;
  const THOp *op;       /* the view of the parent. NULL for a root, and for a leaf of the tape */
  THTensor *value;      /* as of `writes` */
  int writes;           /* to the root */
  int64_t mostElements; /* of a value that a root's constant is computed from */
  THTensor *source; /* the input or the state that a root or a leaf began as, once it is needed */
  bool readAsIs;    /* a leaf in a root has been read before any write */
  bool takenTwice;  /* it stands for views that the function may tell apart */
  bool isHidden;    /* by a slice that has all of it at this size, and may not at another */
  bool hasLeaf;     /* the function has made a leaf of a root's memory */
  bool sharesPiece; /* in eager code a root might be one memory with a global tensor's piece */
  bool retired;     /* a root's storage has got its elements */
  int64_t attrs[];
} THAlias;

static bool isSymbolic(const THStorage *storage) { return storage->source == TH_SOURCE_SYMBOLIC; }

bool TH_isFollowed(const THTensor *x) {
  return x->storage &&
         (isSymbolic(x->storage) || (TH_predatesCapture(x->storage) && TH_count(x) > 0));
}

/* ---- Finding ---- */

typedef struct Key {
  const THTensor *x;
  const THNode *node; /* which tells apart leaves that share their memory, and their views */
  bool anyNode;
} Key;

static uint64_t hashOfStorage(const THStorage *storage) {
  return TH_hash(0, &storage, sizeof(void *));
}

static uint64_t hashOf(const THTensor *x) {
  uint64_t hash = TH_hash(hashOfStorage(x->storage), &x->offset, sizeof x->offset);
  return TH_hash(hash, x->size, x->dim * sizeof *x->size);
}

static bool fitsKey(const void *alias, const void *wanted) {
  const THTensor *header = &((const THAlias *)alias)->header;
  const Key *key = wanted;
  if (((const THAlias *)alias)->isHidden) return false;
  return !((const THAlias *)alias)->root->retired && header->storage == key->x->storage &&
         header->offset == key->x->offset && TH_sameLayout(header, key->x) &&
         (key->anyNode || header->trace.node == key->node);
}

static bool hasStorage(const void *alias, const void *storage) {
  return !((const THAlias *)alias)->retired && ((const THAlias *)alias)->header.storage == storage;
}

static THAlias *find(const THAliases *aliases, Key key) {
  return TH_lookUp(&aliases->views, hashOf(key.x), fitsKey, &key);
}

static THAlias *rootOf(const THAliases *aliases, const THStorage *storage) {
  return TH_lookUp(&aliases->roots, hashOfStorage(storage), hasStorage, storage);
}

bool TH_hasAlias(const THAliases *aliases, const THStorage *storage) {
  return rootOf(aliases, storage);
}

static THAlias *add(THAliases *aliases, const THTensor *x, THAlias *parent, const THCall *view) {
  if (parent && parent->depth == MAX_DEPTH)
    return TH_fail("a graph can follow up to %d views of views", MAX_DEPTH);
  size_t attrBytes = view ? view->op->attrs->size : 0;
  THAlias *alias = TH_calloc(1, sizeof *alias + attrBytes);
  if (!alias) return NULL;
  (parent ? TH_alias : TH_aliasDetached)(&alias->header, x);
  alias->parent = parent;
  alias->mostElements = TH_sizesVary(aliases->user) ? MOST_TRIAL_ELEMENTS : INT64_MAX;
  alias->root = parent ? parent->root : alias;
  alias->depth = parent ? parent->depth + 1 : 0;
  if (view) alias->op = view->op, memcpy(alias->attrs, view->attrs, attrBytes);
  *(aliases->last ? &aliases->last->next : &aliases->all) = alias;
  aliases->last = alias;
  THAlias *other = rootOf(aliases, x->storage);
  if (other && !parent) alias->sibling = other->sibling, other->sibling = alias;
  return TH_enter(&aliases->views, hashOf(x), alias) &&
                 (other || TH_enter(&aliases->roots, hashOfStorage(x->storage), alias))
             ? alias
             : NULL;
}

/* ---- Constants ---- */

static bool isLazy(const THAlias *alias) {
  return alias->header.storage && alias->header.storage->pending == &alias->pending;
}

static bool realize(THPending *pending) {
  THAlias *root = (THAlias *)pending;
  if (!TH_realize(&root->header, TH_value(root->value), root->mostElements)) return false;
  root->retired = true;
  root->writes = 0;
  return true;
}

/* Gives a root a new value. If that is a constant, reading the root's memory computes it. */
static bool setRoot(THAlias *root, THTensor *value) {
  root->value = value;
  THStorage *storage = root->header.storage;
  if (!isSymbolic(storage) || root->source) return true;
  root->pending.force = realize;
  storage->pending = TH_value(value)->depth > 0 && !root->hasLeaf ? &root->pending : NULL;
  return !storage->pending || TH_value(value)->depth < MAX_CONSTANT_DEPTH || TH_force(storage);
}

void TH_clearAliases(THAliases *aliases) {
  THLeftovers *leftovers = NULL;
  for (THAlias *alias = aliases->all; alias; alias = alias->next)
    if (!isLazy(alias)) TH_clear(&alias->header);
  for (THAlias *alias = aliases->all, *next; alias; alias = next) {
    next = alias->next;
    if (isLazy(alias) && !TH_hasOneHolder(alias->header.storage) && !TH_failed())
      TH_leaveConstant(&leftovers, &alias->header, TH_value(alias->value));
    if (isLazy(alias)) alias->header.storage->pending = NULL;
    TH_clear(&alias->header);
    free(alias);
  }
  TH_releaseLeftovers(leftovers);
  TH_clearTable(&aliases->views, NULL);
  TH_clearTable(&aliases->roots, NULL);
}

static bool hasGradient(const THAliases *aliases, const THTensor *x) {
  return aliases->user->recording && x->trace.role != TH_ROLE_DETACHED;
}

static THAlias *addState(THAliases *aliases, const THTensor *x, const THNode *node) {
  if (hasGradient(aliases, x) && TH_requiresGrad(x) &&
      (x->trace.role == TH_ROLE_PLAIN || (node && node->call.op)))
    return TH_fail("%s results from tracked ops outside the graph; pass it as an argument",
                   TH_describe(x));
  if (x->storage->pending && !TH_force(x->storage)) return NULL;
  THAlias *root = find(aliases, (Key){x});
  if (!root) root = add(aliases, x, NULL, NULL);
  return root && node ? add(aliases, x, root, NULL) : root;
}

/* For a header that was pointed into a value's memory by other means than a view op. */
static THAlias *addStrided(THAliases *aliases, const THTensor *x) {
  THAlias *root = rootOf(aliases, x->storage);
  if (!root) return TH_fail("%s is left from the capture of another graph", TH_describe(x));
  if (!TH_isContiguous(&root->header)) return TH_fail("a graph cannot follow %s", TH_describe(x));
  return TH_strided(aliases->user, &root->header, x) ? find(aliases, (Key){x}) : NULL;
}

static THAlias *aliasOf(THAliases *aliases, const THTensor *x) {
  bool tracked = hasGradient(aliases, x);
  const THNode *node = tracked ? x->trace.node : NULL;
  THAlias *alias = find(aliases, (Key){x, node});
  if (!alias && !tracked && x->trace.role != TH_ROLE_LEAF)
    alias = find(aliases, (Key){x, .anyNode = true});
  if (alias) return alias;
  return isSymbolic(x->storage) ? addStrided(aliases, x) : addState(aliases, x, node);
}

/* ---- Reading ---- */

static THTensor *emitState(THAliases *aliases, const THTensor *x, THNode *leaf) {
  int slot = TH_addState(aliases->graph, x, leaf);
  if (slot < 0) return NULL;
  Source attrs = TH_sourceLike(x, slot, leaf);
  attrs.exposed = aliases->graph->states[slot].exposed;
  THTensor *value = TH_applyCall(aliases->block->scope, &(THCall){&TH_stateOp, &attrs});
  return value && TH_setSample(TH_value(value), x) ? value : NULL;
}

static THTensor *sourceOf(THAliases *aliases, THAlias *alias) {
  if (!alias->source) alias->source = emitState(aliases, &alias->header, alias->header.trace.node);
  return alias->source;
}

/* The present values of a tensor that the function has made. It may go on to change them. */
static THTensor *snapshot(THAliases *aliases, const THTensor *x) {
  THScope *s = aliases->block->scope;
  if (TH_count(x) == 0) return TH_zeros(s, x, &x->shape);
  if (!TH_readable(x)) return NULL;
  THTensor *value = TH_constant(s, x);
  if (value || TH_failed()) return value;
  THTensor span = *x;
  span.trace = (THTrace){.role = TH_ROLE_DETACHED};
  TH_declare(&span, x->dtype, TH_SHAPE(TH_extent(x)));
  span.offset = x->offset;
  THTensor *copy = TH_empty(aliases->user, x->dtype, x->device, &span.shape);
  if (!copy) return NULL;
  TH_kernels(x)->copy(copy, &span);
  TH_copyGeometry(copy, x);
  copy->offset = 0;
  if (!(value = emitState(aliases, copy, NULL))) return NULL;
  TH_value(value)->depth = 1;
  aliases->graph->states[TH_slotOf(TH_sourceCall(value))].isSnapshot = true;
  return value;
}

static THTensor wholeOf(const THTensor *x) {
  THTensor whole = {x->storage, .device = x->device, .trace.role = TH_ROLE_DETACHED};
  TH_declare(&whole, x->dtype, TH_SHAPE(x->storage->size));
  return whole;
}

/* Where sizes vary, so may the part of a storage that is used, but not its elements. */
static THTensor *snapshotAsView(THAliases *aliases, const THTensor *x) {
  if (TH_count(x) == 0 || !TH_readable(x)) return snapshot(aliases, x);
  THTensor whole = wholeOf(x);
  return TH_strided(aliases->block->scope, snapshot(aliases, &whole), x);
}

static THTensor *present(THAliases *aliases, THAlias *alias) {
  THScope *s = aliases->block->scope;
  if (!alias->parent)
    return alias->value ? alias->value : (alias->value = sourceOf(aliases, alias));
  if (alias->value && alias->writes == alias->root->writes) return alias->value;
  alias->writes = alias->root->writes;
  if (!alias->op && alias->writes == 0)
    return alias->root->readAsIs |= !alias->root->hasLeaf, alias->value = sourceOf(aliases, alias);
  THTensor *base = present(aliases, alias->parent);
  if (!alias->op)
    return alias->value = TH_apply(s, &TH_detachOp, NULL, base, sourceOf(aliases, alias));
  return alias->value = TH_reapply(s, &TH_CALL(alias->op, alias->attrs, base));
}

THTensor *TH_readAlias(THAliases *aliases, THTensor *x) {
  if (TH_failed()) return NULL;
  if (!TH_isFollowed(x))
    return (TH_sizesVary(aliases->user) ? snapshotAsView : snapshot)(aliases, x);
  THAlias *alias = aliasOf(aliases, x);
  THTensor *value = alias ? present(aliases, alias) : NULL;
  if (!value || !TH_value(value)->differentiable || hasGradient(aliases, x)) return value;
  return TH_apply(aliases->block->scope, &TH_detachOp, NULL, value, NULL);
}

bool TH_bindAlias(THAliases *aliases, THTensor *x, THTensor *value) {
  if (!TH_attachNew(x, 0)) return false;
  x->storage->source = TH_SOURCE_SYMBOLIC;
  THAlias *root = add(aliases, x, NULL, NULL);
  if (!root) return false;
  if (TH_sourceCall(value)->op == &TH_inputOp) root->source = value;
  root->sharesPiece = TH_sharesPiece(TH_sourceCall(value));
  return setRoot(root, value);
}

bool TH_addView(THAliases *aliases, const THCall *c) {
  THTensor *view = c->out[0];
  THAlias *base = aliasOf(aliases, c->in[0]);
  if (!base) return false;
  if (!aliases->user->recording) {
    THTensor *value = present(aliases, base);
    if (value && TH_value(value)->differentiable) TH_setRole(view, TH_ROLE_DETACHED);
  }
  THAlias *same = find(aliases, (Key){view, view->trace.node});
  if (same && same != base && same->op) same->takenTwice = true;
  if (same == base && c->op == &TH_narrowOp && TH_sizesVary(aliases->user))
    same = NULL, base->isHidden = true;
  return !TH_failed() && (same || add(aliases, view, base, c));
}

/* ---- Writing ---- */

/* A tensor that the function has made is about to get values that only a run will have. Its storage
 * gives up its elements, which live on as a constant unless they are all overwritten. */
static bool makeSymbolic(THAliases *aliases, THTensor *x, bool overwritten) {
  THStorage *storage = x->storage;
  if (!TH_readable(x) || !TH_forceReaders(aliases->user, x)) return false;
  if (!TH_mayVacate(storage))
    return TH_fail("a graph cannot write to %s, which shares its storage's memory", TH_describe(x));
  THTensor whole = {storage, .device = x->device};
  bool covered = overwritten && TH_isContiguous(x) && TH_count(x) == storage->size;
  TH_declare(&whole, x->dtype, covered ? &x->shape : TH_SHAPE(storage->size));
  THTensor *value =
      covered ? TH_zeros(aliases->block->scope, x, &x->shape) : snapshot(aliases, &whole);
  THAlias *root = value ? add(aliases, &whole, NULL, NULL) : NULL;
  if (!root) return false;
  root->value = value;
  TH_vacate(storage);
  storage->source = TH_SOURCE_SYMBOLIC;
  return true;
}

/* The value of an alias's parent once the alias has `value`. */
static THTensor *undoView(THAliases *aliases, const THAlias *alias, THTensor *value) {
  THScope *s = aliases->block->scope;
  if (!alias->op) return value;
  const THTensor *base = &alias->parent->header;
  THTensor place = TH_placeOfView(alias->op, alias->attrs, base);
  bool isAlwaysWhole = !TH_sizesVary(aliases->user) || alias->op == &TH_viewOp;
  if (isAlwaysWhole && TH_count(&place) == TH_count(base) && TH_isContiguous(&place))
    return TH_reshape(s, value, &base->shape);
  if (TH_mayRepeat(&place))
    return TH_fail("a graph cannot write through an expanded or unfolded tensor");
  return TH_overwrite(s, present(aliases, alias->parent), &place, value);
}

bool TH_writeAlias(THAliases *aliases, THTensor *x, THTensor *source) {
  if (TH_count(x) == 0) return true;
  if (aliases->user->recording && x->trace.role != TH_ROLE_PLAIN && TH_requiresGrad(x))
    return TH_recordWrite(aliases->user, x, source); /* which refuses a leaf */
  THTensor *value = TH_readAlias(aliases, source);
  if (!value || (!TH_isFollowed(x) && !makeSymbolic(aliases, x, true))) return false;
  if (TH_value(value)->differentiable) TH_setRole(x, TH_ROLE_PLAIN);
  THAlias *alias = aliasOf(aliases, x);
  THTensor *earlier = alias ? present(aliases, alias) : NULL;
  if (!earlier) return false;
  /* To autograd, a write that it does not follow has not happened. */
  if (!hasGradient(aliases, x) && TH_value(earlier)->differentiable)
    value = TH_apply(aliases->block->scope, &TH_detachOp, NULL, value, earlier);
  if (alias->root->sharesPiece)
    return TH_fail(
        "a graph cannot change %s, which may share the memory of a global tensor; clone it",
        TH_describe(x));
  for (; alias->parent; alias = alias->parent) value = undoView(aliases, alias, value);
  if (!value) return false;
  alias->writes++;
  return setRoot(alias, value);
}

/* ---- Gradients that the function asks for ---- */

bool TH_addLeaf(THAliases *aliases, THTensor *x, THTensor *leaf) {
  if (!TH_isFollowed(x) && !makeSymbolic(aliases, x, false)) return false;
  THAlias *base = aliasOf(aliases, x);
  if (!base) return false;
  base->root->hasLeaf = true;
  x->storage->pending = NULL;
  THTensor *source = TH_apply(aliases->block->scope, &TH_trackOp, NULL, present(aliases, base));
  THAlias *alias = source ? add(aliases, leaf, base, NULL) : NULL;
  if (alias) alias->source = source;
  return alias;
}

THTensor *TH_targetOfGradient(THAliases *aliases, THTensor *x) {
  THAlias *alias = TH_isFollowed(x) ? aliasOf(aliases, x) : NULL;
  while (alias && alias->op && alias->parent->isHidden && !alias->takenTwice &&
         TH_sameLayout(&alias->header, &alias->parent->header))
    alias = alias->parent;
  if (alias && alias->takenTwice)
    return TH_fail("a graph cannot tell %s from an equal view; take the view once, or clone it",
                   TH_describe(x));
  if (alias && alias->parent && !alias->op) return sourceOf(aliases, alias);
  return alias && alias->isHidden ? present(aliases, alias) : TH_readAlias(aliases, x);
}

bool TH_hasWrites(const THAliases *aliases, const THTensor *x) {
  for (const THAlias *root = rootOf(aliases, x->storage); root; root = root->sibling)
    if (root->writes > 0 && TH_overlap(&root->header, x) != TH_APART) return true;
  return false;
}

static bool refuseOverlap(const THOwned *changing, const THOwned *other) {
  return TH_fail("a graph cannot change %s and also use %s that shares its memory",
                 TH_describe(changing->tensor), TH_describe(other->tensor));
}

/* Each root has a value of its own, so one that changes must be apart from the others. */
static bool checkApart(const THAliases *aliases) {
  THOwned *list = TH_calloc(aliases->views.count, sizeof *list);
  int count = 0;
  for (THAlias *root = aliases->all; list && root; root = root->next)
    if (!root->parent && root->source)
      list[count++] = (THOwned){&root->header, root, root->writes > 0};
  bool ok = list && TH_visitOverlaps(list, count, refuseOverlap);
  free(list);
  return ok;
}

static bool checkWritten(const THAlias *root) {
  if (root->readAsIs)
    return TH_fail("a graph cannot use a parameter, %s, and then change it",
                   TH_describe(&root->header));
  return !TH_value(root->source)->differentiable ||
         TH_fail("a graph cannot change an argument that requires a gradient in place");
}

bool TH_writeBack(THAliases *aliases) {
  for (THAlias *root = aliases->all; root && !TH_failed(); root = root->next) {
    if (root->parent || root->writes == 0) continue;
    if (!isSymbolic(root->header.storage)) sourceOf(aliases, root);
    if (!root->source || !checkWritten(root)) continue;
    ((Source *)TH_sourceCall(root->source)->attrs)->written = true;
    TH_apply(aliases->block->scope, &TH_writeOp, NULL, root->source, root->value);
  }
  return !TH_failed() && checkApart(aliases);
}
