#include "graph/formula.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_NESTING = 32 };

typedef struct Reader {
  const char **at;
  THValueReader *readValue;
  void *context;
  int nesting;
} Reader;

static bool skip(Reader *r, const char *token) {
  *r->at += strspn(*r->at, " \t");
  if (strncmp(*r->at, token, strlen(token)) != 0) return false;
  *r->at += strlen(token);
  return true;
}

static double refuse(const Reader *r) {
  if (!TH_failed())
    TH_setError(TH_INVALID, "a formula cannot go on with '%.*s'",
                (int)TH_min((int64_t)strcspn(*r->at, "\r\n"), 20), *r->at);
  return NAN;
}

static double readNumber(Reader *r) {
  char *end = NULL;
  double number = skip(r, "") && !isspace((uint8_t) * *r->at) ? strtod(*r->at, &end) : 0;
  if (!end || end == *r->at) return refuse(r);
  return *r->at = end, number;
}

static double readSize(Reader *r, bool ofOneDimension) {
  const THTensor *x = r->readValue(r->context);
  if (!x) return NAN;
  if (!ofOneDimension) return (double)TH_count(x);
  double dim = skip(r, ",") ? readNumber(r) : refuse(r);
  if (dim >= 0 && dim < x->dim) return (double)x->size[(int)dim];
  if (!TH_failed()) TH_setError(TH_INVALID, "%s has no dimension %g", TH_describe(x), dim);
  return NAN;
}

static double readSum(Reader *r);

static double readAtom(Reader *r) {
  double x;
  if (skip(r, "size("))
    x = readSize(r, true);
  else if (skip(r, "count("))
    x = readSize(r, false);
  else if (skip(r, "floor("))
    x = floor(readSum(r));
  else if (skip(r, "("))
    x = readSum(r);
  else
    return readNumber(r);
  return skip(r, ")") ? x : refuse(r);
}

/* These two are exact where pow need not be. */
static double readPower(Reader *r) {
  double x = readAtom(r), power = skip(r, "^") ? readNumber(r) : 1;
  double magnitude = fabs(power) == 0.5 ? sqrt(x) : pow(x, fabs(power));
  return power < 0 ? 1 / magnitude : magnitude;
}

static double readProduct(Reader *r) {
  double x = readPower(r);
  for (bool times; (times = skip(r, "*")) || skip(r, "/");)
    x = times ? x * readPower(r) : x / readPower(r);
  return x;
}

static double readSum(Reader *r) {
  if (++r->nesting > MAX_NESTING) return refuse(r);
  double x = readProduct(r);
  for (bool plus; (plus = skip(r, "+")) || skip(r, "-");)
    x = plus ? x + readProduct(r) : x - readProduct(r);
  r->nesting--;
  return x;
}

bool TH_readFormula(const char **text, THValueReader *readValue, void *context, double *result) {
  *result = readAtom(&(Reader){text, readValue, context});
  return !TH_failed();
}
