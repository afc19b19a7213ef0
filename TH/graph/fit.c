/* Finds how a number follows from sizes, given both in several trials. The forms are tried from the
 * simplest on, and among quantities the newest comes first. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "graph/formula.h"

enum { MAX_FACTORS = 3, MAX_TERMS = 2, NONE = -1, LARGEST_DIVISOR = 64, LARGEST_FACTOR = 16 };
enum { LARGEST_MULTIPLE = 128 };

/* A product of quantities, perhaps over one more. */
typedef struct Term {
  int factors[MAX_FACTORS], divisor;
} Term;

/* (constant + coefficients . terms) ^ power */
typedef struct Form {
  int termCount;
  Term terms[MAX_TERMS];
  double coefficients[MAX_TERMS], constant, power;
} Form;

typedef struct Problem {
  const THQuantities *known;
  bool whole;
  double y[TH_MAX_TRIALS]; /* with the power undone */
  Form form;
} Problem;

static bool isNear(double a, double b, double scale) { return fabs(a - b) <= 1e-12 * scale; }

static bool isMultiple(const double *a, const double *b, int trials) {
  for (int t = 1; t < trials; t++)
    if (!isNear(a[t] * b[0], a[0] * b[t], fabs(a[t] * b[0]))) return false;
  return true;
}

/* A size is a plainer thing to name than a count, and the size of a dimension than its multiple. */
void TH_noteQuantity(THQuantities *known, const THQuantity *quantity) {
  int at = 0;
  while (at < known->count && !isMultiple(known->list[at].at, quantity->at, known->trials)) at++;
  THQuantity newest = *quantity;
  if (at < known->count) {
    const THQuantity *old = &known->list[at];
    if (old->dim >= 0 && (quantity->dim < 0 || old->at[0] < quantity->at[0])) newest = *old;
  }
  memmove(known->list + 1, known->list, at * sizeof newest);
  known->list[0] = newest;
  known->count = (int)TH_min(known->count + (at == known->count), TH_MAX_QUANTITIES);
}

/* ---- Sums of terms ---- */

static double valueOf(const THQuantities *known, const Term *term, int trial) {
  double x = 1;
  for (int i = 0; i < MAX_FACTORS && term->factors[i] != NONE; i++)
    x *= known->list[term->factors[i]].at[trial];
  return term->divisor == NONE ? x : x / known->list[term->divisor].at[trial];
}

/* The whole number, or the reciprocal of one, that x is but for rounding. */
static double tidied(double x, double scale) {
  if (fabs(x - round(x)) <= 1e-9 * fmin(scale, 1e3)) return round(x);
  return fabs(1 / x - round(1 / x)) <= 1e-11 * fabs(1 / x) ? 1 / round(1 / x) : x;
}

static bool holds(const Problem *p) {
  for (int t = 0; t < p->known->trials; t++) {
    double sum = p->form.constant, scale = fabs(sum);
    for (int i = 0; i < p->form.termCount; i++) {
      double term = p->form.coefficients[i] * valueOf(p->known, &p->form.terms[i], t);
      sum += term, scale += fabs(term);
    }
    if (!isNear(sum, p->y[t], scale)) return false;
  }
  return true;
}

/* Other coefficients cannot give whole numbers for all sizes, however well they fit the trials. */
static bool isFractional(const Form *form) {
  for (int denominator = 1; denominator <= LARGEST_DIVISOR; denominator++) {
    bool all = true;
    for (int i = 0; i < form->termCount; i++) {
      double c = form->coefficients[i], times = c * denominator;
      all &= isNear(times, round(times), fabs(times)) || c == 1 / round(1 / c);
    }
    if (all) return true;
  }
  return false;
}

/* Gaussian elimination, with a row for each trial. */
static bool solve(Problem *p, bool withConstant) {
  enum { ROOM = MAX_TERMS + 2 };
  Form *form = &p->form;
  int trials = p->known->trials, n = form->termCount + withConstant;
  long double rows[TH_MAX_TRIALS][ROOM], solution[ROOM] = {0};
  if (trials <= n) return false;
  for (int t = 0; t < trials; t++) {
    for (int i = 0; i < n; i++)
      rows[t][i] = i < form->termCount ? valueOf(p->known, &form->terms[i], t) : 1;
    rows[t][n] = p->y[t];
  }
  for (int i = 0; i < n; i++) {
    int pivot = i;
    for (int t = i; t < trials; t++)
      if (fabsl(rows[t][i]) > fabsl(rows[pivot][i])) pivot = t;
    if (fabsl(rows[pivot][i]) < 1e-13) return false;
    for (int k = 0; k <= n; k++) {
      long double held = rows[i][k];
      rows[i][k] = rows[pivot][k], rows[pivot][k] = held;
    }
    for (int t = i + 1; t < trials; t++)
      for (int k = n; k >= i; k--) rows[t][k] -= rows[t][i] / rows[i][i] * rows[i][k];
  }
  for (int i = n - 1; i >= 0; i--) {
    long double rest = rows[i][n];
    for (int k = i + 1; k < n; k++) rest -= rows[i][k] * solution[k];
    solution[i] = rest / rows[i][i];
  }
  for (int i = 0; i < form->termCount; i++)
    form->coefficients[i] = tidied((double)solution[i], fabs((double)solution[i]));
  form->constant = withConstant ? tidied((double)solution[n - 1], fabs(p->y[0])) : 0;
  return holds(p) && (!p->whole || isFractional(form));
}

enum { Q = TH_MAX_QUANTITIES + 1, MOST_TERMS = Q * Q * Q / 4 + Q * Q };

/* Lists the terms, simplest first. Returns how many there are, and how many are short products. */
static int listTerms(int quantities, Term *terms, int *shortCount) {
  int count = 0;
  for (int a = 0; a < quantities; a++) terms[count++] = (Term){{a, NONE}, NONE};
  for (int b = 0; b < quantities; b++)
    for (int a = 0; a <= b; a++) terms[count++] = (Term){{a, b, NONE}, NONE};
  *shortCount = count;
  for (int c = 0; c < quantities; c++)
    for (int b = 0; b <= c; b++)
      for (int a = 0; a <= b; a++) terms[count++] = (Term){{a, b, c}, NONE};
  for (int a = NONE; a < quantities; a++)
    for (int b = 0; b < quantities; b++)
      if (a != b) terms[count++] = (Term){{a, NONE}, b};
  return count;
}

static bool findOneTerm(Problem *p, const Term *terms, int count, bool withConstant) {
  p->form.termCount = 1;
  for (int i = 0; i < count; i++)
    if (p->form.terms[0] = terms[i], solve(p, withConstant)) return true;
  return false;
}

static bool findTwoTerms(Problem *p, const Term *terms, int count) {
  p->form.termCount = 2;
  for (int k = 1; k < count; k++)
    for (int i = 0; i < k; i++)
      if (p->form.terms[0] = terms[i], p->form.terms[1] = terms[k], solve(p, true)) return true;
  return false;
}

/* A root is taken of a positive number, so y has to be one. */
static bool undoPower(Problem *p, const double *y, double power) {
  p->form.power = power;
  for (int t = 0; t < p->known->trials; t++) {
    if (!isfinite(p->y[t] = pow(y[t], 1 / power)) || (fabs(power) < 1 && y[t] < 0)) return false;
  }
  return true;
}

static bool findForm(Problem *p, const double *y, bool whole) {
  static const double POWERS[] = {1, -1, 0.5, -0.5};
  Term terms[MOST_TERMS];
  int shortCount, count = listTerms(p->known->count, terms, &shortCount);
  const int counts[] = {p->known->count, shortCount, count};
  for (int round = 0; round < 3; round++)
    for (int withConstant = 0; withConstant < 2; withConstant++)
      for (int i = 0; i < (whole ? 1 : 4); i++)
        if (undoPower(p, y, POWERS[i]) && findOneTerm(p, terms, counts[round], withConstant))
          return true;
  for (int i = 0; i < (whole ? 1 : 2); i++)
    if (undoPower(p, y, POWERS[i]) && findTwoTerms(p, terms, shortCount)) return true;
  return false;
}

/* ---- Writing ---- */

__attribute__((format(printf, 2, 3))) static void append(char *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t length = strlen(text);
  vsnprintf(text + length, TH_FORMULA_BYTES - length, format, arguments);
  va_end(arguments);
}

static void appendQuantity(char *text, const char *before, const THQuantity *quantity) {
  if (quantity->dim < 0)
    append(text, "%scount(%%%d)", before, quantity->id);
  else
    append(text, "%ssize(%%%d, %d)", before, quantity->id, quantity->dim);
}

static void appendTerm(char *text, const THQuantities *known, const Term *term, double times) {
  bool divides = fabs(times) < 1 && 1 / round(1 / times) == times;
  double factor = divides ? copysign(1, times) : times;
  bool hasFactor = factor != 1 || term->factors[0] == NONE;
  if (hasFactor) append(text, "%.17g", factor);
  for (int i = 0; i < MAX_FACTORS && term->factors[i] != NONE; i++)
    appendQuantity(text, hasFactor || i > 0 ? " * " : "", &known->list[term->factors[i]]);
  if (term->divisor != NONE) appendQuantity(text, " / ", &known->list[term->divisor]);
  if (divides) append(text, " / %.17g", round(1 / fabs(times)));
}

static void writeForm(char *text, const THQuantities *known, const Form *form) {
  append(text, form->power == 1 ? "(" : "((");
  for (int i = 0; i < form->termCount; i++) {
    double times = form->coefficients[i];
    if (i > 0) append(text, times < 0 ? " - " : " + ");
    appendTerm(text, known, &form->terms[i], i > 0 ? fabs(times) : times);
  }
  if (form->constant != 0)
    append(text, " %c %.17g", form->constant < 0 ? '-' : '+', fabs(form->constant));
  if (form->power != 1) append(text, ") ^ %g", form->power);
  append(text, ")");
}

/* y = floor((x - times * z + offset) / divisor), if the trials leave only one offset. */
static bool writeQuotient(char *text, const THQuantity *x, const THQuantity *z, int times,
                          int trials, const double *y) {
  for (int divisor = 2; divisor <= (times > 0 ? 2 : LARGEST_DIVISOR); divisor++) {
    double least = -INFINITY, most = INFINITY;
    for (int t = 0; t < trials; t++) {
      double offset = y[t] * divisor - (x->at[t] - times * z->at[t]);
      least = fmax(least, offset);
      most = fmin(most, offset + divisor - 1);
    }
    if (least != most) continue;
    appendQuantity(text, "(floor((", x);
    if (times > 0) append(text, " - %d", times), appendQuantity(text, " * ", z);
    append(text, " + %.17g) / %d))", least, divisor);
    return true;
  }
  return false;
}

/* Half a difference, as in centring. A size stands for its multiples, such as its enlargements. */
static bool writeHalf(char *text, const THQuantities *known, const double *y) {
  const THQuantity *end = known->list + known->count;
  for (int times = 1; times <= LARGEST_DIVISOR; times *= 2)
    for (const THQuantity *x = known->list; x < end; x++)
      for (const THQuantity *z = known->list; z < end; z++)
        if (x != z && writeQuotient(text, x, z, times, known->trials, y)) return true;
  return false;
}

/* y = floor(x * factor), if the trials leave only one factor of two decimals. */
static bool writeScaling(char *text, const THQuantity *x, int trials, const double *y) {
  int found = 0, hundredths = 0;
  for (int n = 1; n <= 100 * LARGEST_FACTOR; n++) {
    int t = 0;
    while (t < trials && floor(x->at[t] * (n / 100.0)) == y[t]) t++;
    if (t == trials) found++, hundredths = n;
  }
  if (found != 1) return false;
  appendQuantity(text, "(floor(", x);
  append(text, " * %g))", hundredths / 100.0);
  return true;
}

static double restOf(double x, double divisor) { return x - divisor * floor(x / divisor); }

/* y = times * x + base + (offset + sign * x) mod divisor: padding to a multiple, or that multiple.
 */
static bool writeRemainder(char *text, const THQuantity *x, int times, int trials,
                           const double *y) {
  double rest[TH_MAX_TRIALS] = {0}, least = INFINITY;
  for (int t = 0; t < trials; t++) least = fmin(least, rest[t] = y[t] - times * x->at[t]);
  for (int form = 0; form < 4 * (LARGEST_MULTIPLE - 1); form++) {
    double divisor = 2 + (form >> 2), sign = form & 1 ? 1 : -1, base = form & 2 ? least : 0;
    double offset = restOf(rest[0] - base - sign * x->at[0], divisor);
    int t = 0;
    while (t < trials && base + restOf(offset + sign * x->at[t], divisor) == rest[t]) t++;
    if (t < trials) continue;
    append(text, "(%.17g + %g", base + offset, sign + times), appendQuantity(text, " * ", x);
    append(text, " - %g * floor((%.17g + %g", divisor, offset, sign);
    appendQuantity(text, " * ", x);
    append(text, ") / %g))", divisor);
    return true;
  }
  return false;
}

bool TH_fitFormula(const THQuantities *known, const double *y, bool whole,
                   char text[TH_FORMULA_BYTES]) {
  Problem p = {known, whole};
  *text = 0;
  if (findForm(&p, y, whole)) return writeForm(text, known, &p.form), true;
  for (int i = 0; i < known->count; i++)
    if (writeQuotient(text, &known->list[i], known->list, 0, known->trials, y) ||
        writeScaling(text, &known->list[i], known->trials, y))
      return true;
  if (writeHalf(text, known, y)) return true;
  for (int i = 0; i < 2 * known->count; i++)
    if (writeRemainder(text, &known->list[i / 2], i % 2, known->trials, y)) return true;
  return false;
}
