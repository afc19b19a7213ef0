#include "graph/aliases.h"

#include <stdlib.h>

#include "autograd/tape.h"
#include "core/tensor.h"
#include "engine/defer.h"
#include "graph/evaluate.h"
#include "graph/structure.h"
#include "ops/strided.h"

enum { MAX_DEPTH = 10000 };

typedef struct THAlias {
  THTensor header;
  struct THAlias *parent, *root, *next;
  int depth;
  const THOp *op;   /* the view of the parent. NULL for a root, and for a leaf of the tape */
  THTensor *value;  /* as of `writes` */
  int writes;       /* to the root */
  THTensor *source; /* the input or the state that a root or a leaf began as, once it is needed */
  bool readAsIs;    /* a leaf has been read before any write */
  int64_t attrs[];
} THAlias;

static bool isSymbolic(const THStorage *storage) { return storage->source == TH_SOURCE_SYMBOLIC; }

bool TH_isPlaceholder(const THTensor *x) { return x->storage && isSymbolic(x->storage); }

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
  return header->storage == key->x->storage && header->offset == key->x->offset &&
         TH_sameLayout(header, key->x) && (key->anyNode || header->trace.node == key->node);
}

static bool hasStorage(const void *alias, const void *storage) {
  return ((const THAlias *)alias)->header.storage == storage;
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
  alias->root = parent ? parent->root : alias;
  alias->depth = parent ? parent->depth + 1 : 0;
  if (view) alias->op = view->op, memcpy(alias->attrs, view->attrs, attrBytes);
  *(aliases->last ? &aliases->last->next : &aliases->all) = alias;
  aliases->last = alias;
  bool first = !rootOf(aliases, x->storage);
  return TH_enter(&aliases->views, hashOf(x), alias) &&
                 (!first || TH_enter(&aliases->roots, hashOfStorage(x->storage), alias))
             ? alias
             : NULL;
}

void TH_clearAliases(THAliases *aliases) {
  for (THAlias *alias = aliases->all, *next; alias; alias = next) {
    next = alias->next;
    TH_clear(&alias->header);
    free(alias);
  }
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
  THTensor *copy = TH_clone(aliases->user, &span);
  if (!copy || !TH_readable(copy)) return NULL;
  TH_copyGeometry(copy, x);
  copy->offset = 0;
  return emitState(aliases, copy, NULL);
}

static THTensor *present(THAliases *aliases, THAlias *alias) {
  THScope *s = aliases->block->scope;
  if (!alias->parent)
    return alias->value ? alias->value : (alias->value = sourceOf(aliases, alias));
  if (alias->value && alias->writes == alias->root->writes) return alias->value;
  alias->writes = alias->root->writes;
  if (!alias->op && alias->writes == 0)
    return alias->readAsIs = true, alias->value = sourceOf(aliases, alias);
  THTensor *base = present(aliases, alias->parent);
  if (!alias->op)
    return alias->value = TH_apply(s, &TH_detachOp, NULL, base, sourceOf(aliases, alias));
  return alias->value = TH_reapply(s, &TH_CALL(alias->op, alias->attrs, base));
}

THTensor *TH_readAlias(THAliases *aliases, THTensor *x) {
  if (TH_failed()) return NULL;
  if (!TH_isFollowed(x)) return snapshot(aliases, x);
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
  root->value = value;
  if (TH_sourceCall(value)->op == &TH_inputOp) root->source = value;
  return true;
}

bool TH_addView(THAliases *aliases, const THCall *c) {
  THTensor *view = c->out[0];
  THAlias *base = aliasOf(aliases, c->in[0]);
  if (!base) return false;
  if (!aliases->user->recording) {
    THTensor *value = present(aliases, base);
    if (value && TH_value(value)->differentiable) TH_setRole(view, TH_ROLE_DETACHED);
  }
  return !TH_failed() &&
         (find(aliases, (Key){view, view->trace.node}) || add(aliases, view, base, c));
}

/* ---- Writing ---- */

/* A tensor that the function has made is about to get values that only a run will have. Its storage
 * gives up its elements, which live on as a constant unless they are all overwritten. */
static bool makeSymbolic(THAliases *aliases, THTensor *x) {
  THStorage *storage = x->storage;
  if (!TH_readable(x) || !TH_forceReaders(aliases->user, x)) return false;
  if (storage->pins > 0 || storage->source > TH_SOURCE_POOL)
    return TH_fail("a graph cannot write to %s, which shares its storage's memory", TH_describe(x));
  THTensor whole = {storage, .device = x->device};
  bool covered = TH_isContiguous(x) && TH_count(x) == storage->size;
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
  if (TH_count(&place) == TH_count(base) && TH_isContiguous(&place))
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
  if (!value || (!TH_isFollowed(x) && !makeSymbolic(aliases, x))) return false;
  if (TH_value(value)->differentiable) TH_setRole(x, TH_ROLE_PLAIN);
  THAlias *alias = aliasOf(aliases, x);
  THTensor *earlier = alias ? present(aliases, alias) : NULL;
  if (!earlier) return false;
  /* To autograd, a write that it does not follow has not happened. */
  if (!hasGradient(aliases, x) && TH_value(earlier)->differentiable)
    value = TH_apply(aliases->block->scope, &TH_detachOp, NULL, value, earlier);
  for (; alias->parent; alias = alias->parent) value = undoView(aliases, alias, value);
  if (!value) return false;
  alias->value = value;
  alias->writes++;
  return true;
}

bool TH_hasWrites(const THAliases *aliases, const THTensor *x) {
  for (const THAlias *root = rootOf(aliases, x->storage); root; root = root->next)
    if (!root->parent && root->writes > 0 && TH_overlap(&root->header, x) != TH_APART) return true;
  return false;
}

/* Each root has a value of its own, so one that changes must be apart from the others. */
static bool checkWritten(const THAliases *aliases, const THAlias *root) {
  for (const THAlias *other = aliases->all; other; other = other->next) {
    if (other->root == root && other->readAsIs)
      return TH_fail("a graph cannot use a parameter, %s, and then change it",
                     TH_describe(&root->header));
    if (other != root && !other->parent && other->source &&
        TH_overlap(&other->header, &root->header) != TH_APART)
      return TH_fail("a graph cannot change %s and also use %s that shares its memory",
                     TH_describe(&root->header), TH_describe(&other->header));
  }
  return !TH_value(root->source)->differentiable ||
         TH_fail("a graph cannot change an argument that requires a gradient in place");
}

bool TH_writeBack(THAliases *aliases) {
  for (THAlias *root = aliases->all; root && !TH_failed(); root = root->next) {
    if (root->parent || root->writes == 0) continue;
    if (!isSymbolic(root->header.storage)) sourceOf(aliases, root);
    if (!root->source || !checkWritten(aliases, root)) continue;
    ((Source *)TH_sourceCall(root->source)->attrs)->written = true;
    TH_apply(aliases->block->scope, &TH_writeOp, NULL, root->source, root->value);
  }
  return !TH_failed();
}
