#include "TH/einsum.h"

#include <stdlib.h>

#include "TH/arrange.h"
#include "TH/matmul.h"
#include "ops/mixed.h"

/* ---- matmul ---- */

/* x's matrices, repeated to fill `batch` and laid in a row. */
static THTensor *asBatch(THScope *s, THTensor *x, THShape batch) {
  int64_t count = TH_product(&batch, 0, batch.dim);
  int64_t rows = batch.size[batch.dim++] = x->size[x->dim - 2];
  int64_t columns = batch.size[batch.dim++] = x->size[x->dim - 1];
  if (!TH_sameShape(&x->shape, &batch)) x = TH_expand(s, x, &batch);
  return TH_reshape(s, x, TH_SHAPE(count, rows, columns));
}

THTensor *TH_matmul(THScope *s, THTensor *a, THTensor *b) {
  if (!TH_autocastPair(s, TH_ALWAYS_NARROW, &a, &b)) return NULL;
  if (!TH_checkSameType(a, b)) return TH_failedIn("matmul");
  THShape shape = a->shape, other = b->shape;
  shape.dim = a->dim > 2 ? a->dim - 2 : 0;
  other.dim = b->dim > 2 ? b->dim - 2 : 0;
  if (a->dim == 0 || b->dim == 0 || a->size[a->dim - 1] != b->size[other.dim] ||
      !TH_broadcast(&shape, &other))
    return TH_fail("matmul: cannot multiply %s by %s", TH_describe(a), TH_describe(b));
  THShape batch = shape;
  if (a->dim > 1) shape.size[shape.dim++] = a->size[a->dim - 2];
  if (b->dim > 1) shape.size[shape.dim++] = b->size[b->dim - 1];
  if (b->dim <= 2) { /* a batch by one matrix is a taller matrix by that one */
    THShape rows = {2, {TH_product(&a->shape, 0, a->dim - 1), b->size[0]}};
    a = TH_reshape(s, a, &rows);
    return TH_reshape(s, TH_mm(s, a, b->dim == 1 ? TH_unsqueeze(s, b, 1) : b), &shape);
  }
  if (a->dim == 1 && !(a = TH_unsqueeze(s, a, 0))) return NULL;
  a = asBatch(s, a, batch);
  return TH_reshape(s, TH_mm(s, a, asBatch(s, b, batch)), &shape);
}

/* ---- einsum: reading the equation ---- */

/* A label is a letter, or below UNNAMED the place of an unnamed dimension, counted from the last.
 */
enum { UNNAMED = TH_MAX_DIMS, LABELS = 'z' + 1 };

/* A tensor with a label for each dimension. */
typedef struct Term {
  THTensor *x;
  int dim;
  uint8_t label[TH_MAX_DIMS];
} Term;

static int find(const Term *term, int label) {
  for (int d = 0; d < term->dim; d++)
    if (term->label[d] == label) return d;
  return -1;
}

static bool append(Term *term, int label) {
  if (term->dim == TH_MAX_DIMS)
    return TH_fail("a tensor can have up to %d dimensions", TH_MAX_DIMS);
  term->label[term->dim++] = (uint8_t)label;
  return true;
}

static bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/* Reads labels up to the next comma or arrow, and leaves *text there. */
static bool readLabels(Term *term, const char **text, int unnamed) {
  const char *at = *text;
  for (bool dots = false; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
    if (!dots && strncmp(at, "...", 3) == 0) {
      dots = true;
      at += 2;
      for (int place = unnamed - 1; place >= 0; place--)
        if (!append(term, place)) return false;
    } else if (*at != ' ') {
      if (!isLetter(*at)) return TH_fail("expected a letter at \"%.20s\"", at);
      if (!append(term, *at)) return false;
    }
  }
  *text = at;
  return true;
}

static bool readOperand(Term *term, const char **text, THTensor *x) {
  const char *start = *text;
  Term letters = {0};
  *term = (Term){x};
  if (!readLabels(&letters, &(const char *){start}, 0) ||
      !readLabels(term, text, x->dim - letters.dim))
    return false;
  return term->dim == x->dim ||
         TH_fail("\"%.*s\" does not fit %s", (int)(*text - start), start, TH_describe(x));
}

static bool readResult(Term *result, const char *text, const int *uses) {
  int unnamed = 0;
  while (unnamed < UNNAMED && uses[unnamed] > 0) unnamed++;
  if (!*text) {
    readLabels(result, &(const char *){"..."}, unnamed);
    for (int label = UNNAMED; label < LABELS; label++)
      if (uses[label] == 1 && !append(result, label)) return false;
    return true;
  }
  text += 2;
  if (!readLabels(result, &text, unnamed)) return false;
  if (*text) return TH_fail("expected a letter at \"%.20s\"", text);
  for (int d = 0; d < result->dim; d++) {
    int label = result->label[d];
    if (uses[label] == 0) return TH_fail("the result's '%c' is in no operand", label);
    if (find(result, label) != d) return TH_fail("the result has '%c' twice", label);
  }
  return true;
}

/* Broadcasts each of `sizes` with the dimensions of `term` that have its label. */
static bool measure(int64_t *sizes, const Term *term) {
  for (int d = 0; d < term->dim; d++) {
    int label = term->label[d];
    int64_t size = term->x->size[d];
    if (sizes[label] == 1) sizes[label] = size;
    if (size != term->x->size[find(term, label)] || (size != 1 && size != sizes[label]))
      return TH_fail("dimension %d of %s does not match the others of its name", d + TH_INDEX_BASE,
                     TH_describe(term->x));
  }
  return true;
}

/* Fills in the `count` terms of the operands and that of the result after them, and its shape. */
static bool readEquation(Term *terms, THShape *shape, const char *text, int count,
                         THTensor **operands) {
  int uses[LABELS] = {0}, named = 1;
  int64_t sizes[LABELS];
  for (int label = 0; label < LABELS; label++) sizes[label] = 1;
  for (const char *at = text; *at && *at != '>'; at++) named += *at == ',';
  if (named != count) return TH_fail("\"%.60s\" has %d operands, not %d", text, named, count);
  for (int i = 0; i < count; i++) {
    if (i > 0) text++;
    if (!readOperand(&terms[i], &text, operands[i]) || !measure(sizes, &terms[i])) return false;
    for (int d = 0; d < terms[i].dim; d++) uses[terms[i].label[d]]++;
  }
  if (!readResult(&terms[count], text, uses)) return false;
  shape->dim = terms[count].dim;
  for (int d = 0; d < shape->dim; d++) shape->size[d] = sizes[terms[count].label[d]];
  return true;
}

/* ---- einsum: contracting ---- */

/* The term's tensor with its dimensions in the order of `labels`, which may have others too. */
static THTensor *ordered(THScope *s, const Term *term, const Term *labels) {
  THShape order = {0};
  for (int d = 0; d < labels->dim; d++) {
    int from = find(term, labels->label[d]);
    if (from >= 0) order.size[order.dim++] = from;
  }
  return TH_permute(s, term->x, &order);
}

/* The term without the labels of `dims`, with x as its tensor. */
static Term without(const Term *term, THDims dims, THTensor *x) {
  Term rest = {x};
  for (int d = 0; d < term->dim; d++)
    if (!(dims & 1u << d)) append(&rest, term->label[d]);
  return rest;
}

/* Replaces dimensions a and b by a last one, which runs along their diagonal. */
static Term diagonal(THScope *s, const Term *term, int a, int b) {
  THShape order = {0};
  for (int d = 0; d < term->dim; d++)
    if (d != a && d != b) order.size[order.dim++] = d;
  order.size[order.dim++] = a;
  order.size[order.dim++] = b;
  int64_t side = term->x->size[a];
  THTensor *x = TH_flatten(s, TH_permute(s, term->x, &order), -2, -1);
  if (side > 1) x = TH_squeeze(s, TH_unfold(s, x, -1, 1, side + 1), -1);
  /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): both are dimensions. */
  Term rest = without(term, 1u << a | 1u << b, x);
  append(&rest, term->label[a]);
  return rest;
}

/* Leaves each label once. A dimension of size 1 broadcasts by not being there at all. */
static Term simplified(THScope *s, Term term) {
  if (TH_failed()) return (Term){0};
  THDims ones = 0;
  for (int d = 0; d < term.dim; d++) {
    int first = find(&term, term.label[d]);
    if (first != d) return simplified(s, diagonal(s, &term, first, d));
    if (term.x->size[d] == 1) ones |= 1u << d;
  }
  return without(&term, ones, TH_dropDims(s, term.x, ones));
}

/* The terms from `next` to `end` have yet to be met. */
typedef struct Remaining {
  const Term *next, *end;
} Remaining;

static bool isNeeded(Remaining remaining, int label) {
  for (const Term *term = remaining.next; term < remaining.end; term++)
    if (find(term, label) >= 0) return true;
  return false;
}

/* Sums over the labels that neither `partner` nor any remaining term has. */
static Term summed(THScope *s, const Term *term, const Term *partner, Remaining remaining) {
  THDims dims = 0;
  for (int d = 0; d < term->dim; d++)
    if (find(partner, term->label[d]) < 0 && !isNeeded(remaining, term->label[d])) dims |= 1u << d;
  if (!dims || TH_failed()) return *term;
  THTensor *sum = TH_cast(s, TH_sum(s, term->x, dims), term->x->dtype);
  return without(term, dims, TH_dropDims(s, sum, dims));
}

/* What a label is in a batch of matrix products. */
typedef enum Role { BATCH, ROWS, INNER, COLUMNS, ROLES } Role;

static Role roleOf(int label, const Term *a, const Term *b, Remaining remaining) {
  if (find(a, label) < 0) return COLUMNS;
  if (find(b, label) < 0) return ROWS;
  return isNeeded(remaining, label) ? BATCH : INNER;
}

static Term contracted(THScope *s, Term a, Term b, Remaining remaining) {
  a = summed(s, &a, &b, remaining);
  b = summed(s, &b, &a, remaining);
  Term left = {0}, right = {0}, product = {0};
  THShape shape = {0};
  int64_t sizes[ROLES] = {1, 1, 1, 1};
  for (Role role = BATCH; role < ROLES && !TH_failed(); role++) {
    const Term *owner = role == COLUMNS ? &b : &a;
    for (int d = 0; d < owner->dim; d++) {
      int label = owner->label[d];
      if (roleOf(label, &a, &b, remaining) != role) continue;
      sizes[role] *= owner->x->size[d];
      if (role != COLUMNS) append(&left, label);
      if (role != ROWS) append(&right, label);
      if (role != INNER && append(&product, label)) shape.size[shape.dim++] = owner->x->size[d];
    }
  }
  if (TH_failed()) return (Term){0};
  THTensor *x = ordered(s, &a, &left), *y = ordered(s, &b, &right);
  x = TH_reshape(s, x, TH_SHAPE(sizes[BATCH], sizes[ROWS], sizes[INNER]));
  y = TH_reshape(s, y, TH_SHAPE(sizes[BATCH], sizes[INNER], sizes[COLUMNS]));
  product.x = TH_reshape(s, sizes[INNER] == 1 ? TH_mul(s, x, y) : TH_mm(s, x, y), &shape);
  return product;
}

/* The last of the terms, after the `count` operands, is that of the result. */
static THTensor *evaluate(THScope *s, Term *terms, int count, const THShape *shape) {
  const Term *result = &terms[count];
  for (int i = 0; i < count; i++) {
    /* On the CPU only the matrix products among the steps are narrow. */
    TH_autocast(s, TH_NARROW_ON_GPU, 0, 1, &terms[i].x);
    terms[i] = simplified(s, terms[i]);
  }
  Term product = terms[0];
  for (int i = 1; i < count; i++)
    product = contracted(s, product, terms[i], (Remaining){&terms[i + 1], result + 1});
  product = summed(s, &product, result, (Remaining){0});
  return TH_reshape(s, ordered(s, &product, result), shape);
}

THTensor *TH_einsum(THScope *s, const char *equation, int count, THTensor **operands) {
  if (TH_failed()) return NULL;
  if (count < 1) return TH_fail("einsum: expected at least one operand");
  for (int i = 1; i < count; i++)
    if (TH_promotedType(s, operands[0]->dtype, operands[i]->dtype) < 0
            ? !TH_checkSameType(operands[0], operands[i])
            : !TH_checkSameDevice(operands[0], operands[i]))
      return TH_failedIn("einsum");
  Term *terms = TH_calloc((size_t)count + 1, sizeof(Term));
  THShape shape;
  bool understood = terms && readEquation(terms, &shape, equation, count, operands);
  THTensor *result = understood ? evaluate(s, terms, count, &shape) : NULL;
  free(terms);
  return result ? result : TH_failedIn("einsum");
}
