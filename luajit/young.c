/* Finds dead userdata in a time that does not depend on the size of the heap. This is compiled as a
 * part of LuaJIT's lj_gc.c: see cmake/LuaJIT.cmake.
 *
 * The incremental collector is run to the end of its marking and *parked* there, until the heap has
 * grown as much as would have started it. All that was alive is then black, new objects are white,
 * and the write barriers list each old object that is given a new one. So a search from the stacks
 * and from those lists, through white objects alone, finds every new object that can be reached.
 * It leaves them white, so that a later search can find them dead.
 *
 * Nothing is freed here: the sweep does that in its own time. A weak reference counts as a strong
 * one, and so does one from an object whose finaliser is yet to run. */
#include "young.h"

#include <stdlib.h>

enum {
  MOST_UPVALUES = 64,
  LEAST_WORK_TO_MARK = 4096 /* in a search: beyond it, what is still alive has to become old */
};

typedef struct Objects {
  GCobj **at;
  size_t count, capacity;
} Objects;

typedef struct Young {
  int parked, failed;
  GCobj *newest;   /* of the userdata that `watched` has been filled from */
  Objects watched; /* the white userdata that have a finaliser */
  Objects reached; /* by the search in progress, which makes them gray meanwhile */
  size_t work, baseWork;

  /* A barrier would mark the new value of a closed upvalue, which so waits here instead. */
  GCupval *upvalues[MOST_UPVALUES];
  int upvalueCount;
} Young;

static int young_push(Young *y, Objects *list, GCobj *o) {
  if (list->count == list->capacity) {
    size_t capacity = 2 * list->capacity + 256;
    GCobj **at = realloc(list->at, capacity * sizeof *at);
    if (!at) return y->failed = 1, 0;
    list->at = at, list->capacity = capacity;
  }
  list->at[list->count++] = o;
  return 1;
}

/* ---- What the collector calls ---- */

static void young_reset(global_State *g) {
  Young *y = g->young;
  if (y) y->parked = y->upvalueCount = 0;
}

static int young_rememberUpvalue(global_State *g, TValue *value) {
  Young *y = g->young;
  if (!y || !y->parked || y->upvalueCount == MOST_UPVALUES) return 0;
  GCupval *upvalue = (GCupval *)((char *)value - offsetof(GCupval, tv));
  black2gray(obj2gco(upvalue));
  y->upvalues[y->upvalueCount++] = upvalue;
  return 1;
}

static void young_markUpvalues(global_State *g) {
  for (Young *y = g->young; y && y->upvalueCount > 0;) {
    GCupval *upvalue = y->upvalues[--y->upvalueCount];
    gray2black(obj2gco(upvalue));
    gc_marktv(g, &upvalue->tv);
  }
}

static void young_free(global_State *g) {
  Young *y = g->young;
  if (y) free(y->watched.at), free(y->reached.at), free(y);
  g->young = NULL;
}

/* ---- Searching. Each function returns whether it met an object that is not black. ---- */

static int young_reach(Young *y, GCobj *o) {
  if (!o || isblack(o)) return 0;
  /* The collector marks a string by making it gray. These three cannot lead to a userdata. */
  if (o->gch.gct == ~LJ_TSTR || o->gch.gct == ~LJ_TCDATA || o->gch.gct == ~LJ_TPROTO)
    return iswhite(o);
  if (iswhite(o) && young_push(y, &y->reached, o)) white2gray(o);
  return 1;
}

static int young_reachValues(Young *y, cTValue *values, size_t count) {
  int met = 0;
  y->work += count + 1;
  for (size_t i = 0; i < count; i++)
    if (tvisgcv(&values[i])) met |= young_reach(y, gcV(&values[i]));
  return met;
}

static int young_searchTable(Young *y, GCtab *t) {
  int met = young_reach(y, gcref(t->metatable)) | young_reachValues(y, tvref(t->array), t->asize);
  Node *nodes = noderef(t->node);
  y->work += t->hmask;
  for (Node *n = nodes; t->hmask > 0 && n <= nodes + t->hmask; n++) {
    if (tvisnil(&n->val)) continue;
    if (tvisgcv(&n->key)) met |= young_reach(y, gcV(&n->key));
    if (tvisgcv(&n->val)) met |= young_reach(y, gcV(&n->val));
  }
  return met;
}

static void young_searchThread(Young *y, lua_State *thread) {
  TValue *bottom = tvref(thread->stack) + 1 + LJ_FR2;
  young_reachValues(y, bottom, thread->top - bottom);
  young_reach(y, gcref(thread->env));
  for (TValue *frame = thread->base - 1; !LJ_FR2 && frame >= bottom; frame = frame_prev(frame))
    young_reach(y, obj2gco(frame_func(frame)));
}

static void young_searchFunction(Young *y, GCfunc *f) {
  young_reach(y, gcref(f->c.env));
  if (!isluafunc(f)) young_reachValues(y, f->c.upvalue, f->c.nupvalues);
  for (int i = 0; isluafunc(f) && i < f->l.nupvalues; i++) young_reach(y, gcref(f->l.uvptr[i]));
}

static void young_searchUserdata(Young *y, GCudata *u) {
  young_reach(y, gcref(u->metatable));
  young_reach(y, gcref(u->env));
#if LJ_HASBUFFER
  if (u->udtype != UDTYPE_BUFFER) return;
  SBufExt *buffer = (SBufExt *)uddata(u);
  if (sbufiscow(buffer)) young_reach(y, gcref(buffer->cowref));
  young_reach(y, gcref(buffer->dict_mt));
#endif
}

static void young_searchObject(Young *y, GCobj *o) {
  y->work += 4;
  switch (o->gch.gct) {
    case ~LJ_TTAB: young_searchTable(y, gco2tab(o)); break;
    case ~LJ_TTHREAD: young_searchThread(y, gco2th(o)); break;
    case ~LJ_TFUNC: young_searchFunction(y, gco2func(o)); break;
    case ~LJ_TUDATA: young_searchUserdata(y, gco2ud(o)); break;
    case ~LJ_TUPVAL: young_reachValues(y, uvval(gco2uv(o)), 1); break;
  }
}

/* A table that holds nothing new leaves the list, and is black until it is next written to. */
static void young_searchList(Young *y, GCRef *link) {
  for (GCobj *o; (o = gcref(*link));) {
    if (o->gch.gct != ~LJ_TTAB) {
      young_searchObject(y, o);
    } else if (!young_searchTable(y, gco2tab(o))) {
      gray2black(o);
      *link = o->gch.gclist;
      continue;
    }
    link = &o->gch.gclist;
  }
}

static void young_searchRoots(Young *y, lua_State *L) {
  global_State *g = G(L);
  young_reach(y, obj2gco(L));
  for (int i = GCROOT_MMNAME_LAST + 1; i < GCROOT_MAX; i++) young_reach(y, gcref(g->gcroot[i]));
  for (GCupval *open = uvnext(&g->uvhead); open != &g->uvhead; open = uvnext(open))
    if (!iswhite(obj2gco(open))) young_reachValues(y, uvval(open), 1);
  for (int i = 0; i < y->upvalueCount; i++) young_reachValues(y, &y->upvalues[i]->tv, 1);
  young_searchList(y, &g->gc.grayagain);
  young_searchList(y, &g->gc.weak);
}

/* ---- The userdata ---- */

static cTValue *young_finaliserOf(global_State *g, GCobj *o) {
  return lj_meta_fastg(g, tabref(gco2ud(o)->metatable), MM_gc);
}

static luaJIT_Release *young_releaseOf(global_State *g, GCobj *o, luaJIT_Claim *claim) {
  cTValue *finaliser = young_finaliserOf(g, o);
  if (!finaliser || !tvisfunc(finaliser) || !iscfunc(funcV(finaliser))) return NULL;
  return claim(funcV(finaliser)->c.f, uddata(gco2ud(o)));
}

/* New userdata are at the front of their list. One without a finaliser is watched too, since it may
 * be given one. */
static void young_watchNew(Young *y, global_State *g) {
  GCobj *newest = gcref(mainthread(g)->nextgc);
  for (GCobj *o = newest; o != y->newest; o = gcnext(o))
    if (iswhite(o) && !isfinalized(gco2ud(o))) young_push(y, &y->watched, o);
  y->newest = newest;
}

static void young_releaseUnreached(Young *y, global_State *g, luaJIT_Claim *claim) {
  size_t kept = 0;
  for (size_t i = 0; i < y->watched.count; i++) {
    GCobj *o = y->watched.at[i];
    luaJIT_Release *release = iswhite(o) ? young_releaseOf(g, o, claim) : NULL;
    if (release) {
      markfinalized(o);
      release(uddata(gco2ud(o)));
    } else if (!isblack(o)) {
      y->watched.at[kept++] = o;
    }
  }
  y->watched.count = kept;
}

static void young_search(Young *y, lua_State *L, luaJIT_Claim *claim) {
  global_State *g = G(L);
  y->work = y->reached.count = 0;
  young_watchNew(y, g);
  young_searchRoots(y, L);
  for (size_t i = 0; i < y->watched.count; i++)
    if (!young_releaseOf(g, y->watched.at[i], claim)) young_reach(y, y->watched.at[i]);
  for (size_t i = 0; i < y->reached.count; i++) young_searchObject(y, y->reached.at[i]);
  if (!y->failed) young_releaseUnreached(y, g, claim);
  for (size_t i = 0; i < y->reached.count; i++) makewhite(g, y->reached.at[i]);
}

/* ---- Parking ---- */

/* Ends the cycle that is past its marking, which may run finalisers, and marks for the next. */
static void young_park(Young *y, lua_State *L) {
  global_State *g = G(L);
  while (g->gc.state > GCSpropagate) {
    gc_onestep(L);
    if (g->gc.state == GCSpause && g->gc.threshold != LJ_MAX_MEM)
      g->gc.threshold = g->gc.estimate / 100 * g->gc.pause;
  }
  if (g->gc.state == GCSpause) gc_mark_start(g);
  y->newest = NULL;
  y->watched.count = y->baseWork = 0;
  y->parked = 1;
  y->failed = 0;
}

/* Makes old all that is alive. */
static void young_mark(Young *y, global_State *g) {
  young_markUpvalues(g);
  gc_propagate_gray(g);
  setgcrefr(g->gc.gray, g->gc.grayagain);
  setgcrefnull(g->gc.grayagain);
  gc_propagate_gray(g);
  y->baseWork = 0;
}

LUA_API size_t luaJIT_reclaim(lua_State *L, luaJIT_Claim *claim, int *aged) {
  global_State *g = G(L);
  if (g->hookmask & HOOK_GC) return 0;
  Young *y = g->young ? g->young : (g->young = calloc(1, sizeof *y));
  if (!y) return 0;
  if (!y->parked || y->failed || g->gc.state != GCSpropagate) young_park(y, L), *aged = 1;
  if (gcref(g->gc.mmudata)) return 0;
  gc_traverse_curtrace(g);
  gc_propagate_gray(g); /* what the other barriers have marked */
  young_search(y, L, claim);
  if (y->baseWork == 0) y->baseWork = y->work;
  if (y->work > 2 * y->baseWork + LEAST_WORK_TO_MARK) young_mark(y, g), *aged = 1;
  return y->work;
}
