/* Defines the rows of THUntyped.def and THTyped.def, after the helpers that their bodies use. */
#include <cblas.h>
#include <pthread.h>

#include "TH/TH.h"
#include "handle.h"

/* Torch7's headers take these two names for macros. */
typedef THTensor Header;
typedef THStorage Elements;
#include "include/TH/TH.h"

/* ---- Calling TH ---- */

static pthread_key_t scopes;

static void freeScope(void *scope) { TH_freeScope(scope); }

__attribute__((constructor)) static void prepareScopes(void) {
  pthread_key_create(&scopes, freeScope);
}

/* A rock may call from OpenMP's threads, so each thread has a scope. None records. */
static THScope *scope(void) {
  THScope *s = pthread_getspecific(scopes);
  if (s) return s;
  if (!(s = TH_newScope())) THError("%s", TH_takeError());
  TH_setRecording(s, false);
  pthread_setspecific(scopes, s);
  return s;
}

#define S scope()
#define DEFERRING (TH_deferCall(S), S)

/* Ends a call of TH, and raises its error. */
static void check(void) {
  if (TH_endCall(S) > 0) THError("%s", TH_takeError());
}

static void *checked(void *made) {
  check();
  if (!made) THError("not enough memory");
  return made;
}

/* A tensor's header. Rocks move a view along by changing its `storageOffset`. */
static Header *H(const void *tensor) {
  TH7Handle *handle = (TH7Handle *)tensor;
  if (handle->storageOffset != handle->shownOffset) {
    if (handle->storageOffset < 0) THError("a tensor cannot begin before its storage");
    handle->header->offset = handle->shownOffset = handle->storageOffset;
  }
  return handle->header;
}

/* Ends a call that has changed a tensor. */
static void *changed(void *tensor) {
  if (TH_status() == TH_OK) TH7_show(tensor);
  check();
  return tensor;
}

static void *view(void *x, Header *value) {
  if (value) TH_set(S, H(x), value);
  return changed(x);
}

static void *newOf(Header *value) {
  if (!value) check();
  TH7Handle *handle = value ? TH7_new(value->dtype) : NULL;
  return view(handle ? handle : checked(NULL), value);
}

static void assign(void *result, Header *value) {
  if (value) TH_assign(S, H(result), value);
  changed(result);
}

static void assignBoth(void *result, Header *value, void *other, Header *otherValue) {
  if (value && otherValue && TH_assign(S, H(other), otherValue)) TH7_show(other);
  assign(result, value);
}

static double item(Header *value) {
  double number = value ? TH_item(value) : 0;
  check();
  return number;
}

/* ---- Storages ---- */

static void *reallocate(void *data, ptrdiff_t bytes) {
  if (bytes == 0) return free(data), NULL;
  void *moved = bytes > 0 ? realloc(data, bytes) : NULL;
  if (!moved) THError("cannot allocate %td bytes", bytes);
  return moved;
}

static void freeElements(void *context, void *data) {
  (void)context;
  free(data);
}

static void *storageOf(THDtype dtype, int count, const void *values) {
  Elements *storage = checked(TH_newStorage(dtype, TH_CPU, count));
  if (count > 0) memcpy(storage->data, values, (size_t)count * TH_dtypeSize(dtype));
  return storage;
}

static ptrdiff_t within(ptrdiff_t i, ptrdiff_t count) {
  if (i < 0 || i >= count) THError("the position %td, counting from 0, is not below %td", i, count);
  return i;
}

/* ---- Geometry ---- */

static THShape shapeAsGiven(ptrdiff_t dims, const long *size) {
  if (dims > TH_MAX_DIMS) THError("a tensor cannot have %td dimensions", dims);
  THShape shape = {.dim = (int)dims};
  for (int d = 0; d < dims; d++) shape.size[d] = size[d];
  return shape;
}

/* In C the sizes end at the first that is not positive. */
static THShape shapeFrom(ptrdiff_t dims, const long *size) {
  int used = 0;
  while (used < dims && size[used] > 0) used++;
  return used > 0 ? shapeAsGiven(used, size) : (THShape){.dim = 1};
}

#define SIZES(...) shapeFrom(sizeof((long[]){__VA_ARGS__}) / sizeof(long), (long[]){__VA_ARGS__})

static THShape shapeOf(const THLongStorage *size) {
  return size ? shapeFrom(size->size, size->data) : shapeFrom(0, NULL);
}

static THShape shapeFor(const THLongStorage *size) { return shapeAsGiven(size->size, size->data); }

static const long *stridesOf(const THLongStorage *size, const THLongStorage *stride) {
  if (!size || !stride) return NULL;
  if (stride->size != size->size) THError("%td sizes and %td strides", size->size, stride->size);
  return stride->data;
}

static void *place(void *x, void *storage, ptrdiff_t offset, THShape shape, const long *stride) {
  TH_setStorage(S, H(x), storage, offset, &shape, shape.size[0] > 0 ? stride : NULL);
  return changed(x);
}

static void *resize(void *x, THShape shape, const long *stride) {
  if (stride) return place(x, H(x)->storage, H(x)->offset, shape, stride);
  TH_resize(S, H(x), &shape);
  return changed(x);
}

static Header *vectorAtLeast(Header *x) { return x && x->dim == 0 ? TH_unsqueeze(S, x, 0) : x; }

static Header *kept(Header *reduced, int dim, bool keep) {
  return keep || !reduced ? reduced : vectorAtLeast(TH_squeeze(S, reduced, dim));
}

static void *elementAt(const Header *x, size_t bytes, int dims, const long *position) {
  if (TH7_dimensions(x) != dims)
    THError("the tensor has %d dimensions, not %d", TH7_dimensions(x), dims);
  int64_t offset = x->offset;
  for (int d = 0; d < dims; d++) offset += within(position[d], x->size[d]) * x->stride[d];
  return (char *)x->storage->data + offset * bytes;
}

/* ---- Arithmetic ---- */

static void copy(void *x, void *source) {
  TH_copy(S, H(x), H(source));
  check();
}

typedef struct Operands {
  void *x, *y, *z;
  double a, b;
} Operands;

static void pointwise(void *result, THRow row, Operands in) {
  Header *y = in.y ? H(in.y) : NULL, *z = in.z ? H(in.z) : NULL;
  TH_pairedInto(S, H(result), row, H(in.x), y, z, in.a, in.b);
  changed(result);
}

#define EACH(i, count) for (ptrdiff_t i = 0; i < (count); i++)

_Thread_local THGenerator *TH7_standInGenerator;

static THGenerator *G(THGenerator *g) { return g == TH7_standInGenerator ? NULL : g; }

static double draw(THGenerator *g, THDistribution distribution, double a, double b) {
  double number = TH_randomNumber(G(g), distribution, a, b);
  check();
  return number;
}

static void drawAll(void *x, THGenerator *g, THDistribution distribution, double a, double b) {
  TH_fillRandom(S, G(g), distribution, H(x), a, b, NULL);
  check();
}

static CBLAS_TRANSPOSE turn(char how) {
  return how == 'n' || how == 'N' ? CblasNoTrans : CblasTrans;
}

/* The leading dimension to give BLAS, which would print a complaint about a bad one and go on. */
static long leading(char how, long rows, long columns, long given) {
  if (turn(how) == CblasTrans) return leading('n', columns, rows, given);
  if (columns <= 1) return THMax(rows, 1);
  if (given < rows) THError("columns of %ld elements cannot lie %ld apart", rows, given);
  return given;
}

/* ---- The rows ---- */

#define DTYPE TH_CONCAT_2(DTYPE_, Real)
enum { DTYPE_Byte = TH_BYTE, DTYPE_Char = TH_CHAR, DTYPE_Short = TH_SHORT, DTYPE_Int = TH_INT };
enum { DTYPE_Long = TH_LONG, DTYPE_Float = TH_FLOAT, DTYPE_Double = TH_DOUBLE };

#define BLAS(name) _Generic((real)0, float : cblas_s##name, double : cblas_d##name)

#define TH_FUNCTION(result, name, parameters, ...) \
  result name parameters { __VA_ARGS__; }
#include "include/TH/THUntyped.def" /* NOLINT(bugprone-suspicious-include) */
#define TH_GENERIC_FILE "THTyped.def"
#include "THGenerateAllTypes.h"
