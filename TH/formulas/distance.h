/* The p-norm of the difference of two vectors, for every back end. The file that includes this
 * defines `real`, `fabs`, `sqrt` and `power` for it, and TH_DISTANCE, the qualifiers of an inline
 * function. A gap is the difference of two elements. */

/* The orders that need no powers, and the rest. */
typedef enum Order { COUNTING, SUMMING, SQUARING, LARGEST, POWERING } Order;

TH_DISTANCE Order orderOf(real p) {
  return p == 2          ? SQUARING
         : p == 1        ? SUMMING
         : p == 0        ? COUNTING
         : p == INFINITY ? LARGEST
                         : POWERING;
}

/* A total, which starts at 0, with one more gap in it. */
TH_DISTANCE real withGap(Order order, real total, real gap, real p) {
  switch (order) {
    case COUNTING: return total + (gap != 0 ? 1 : 0);
    case SUMMING: return total + fabs(gap);
    case SQUARING: return total + gap * gap;
    case LARGEST: return (fabs(gap) > total) | (gap != gap) ? fabs(gap) : total;
    default: return total + power(fabs(gap), p);
  }
}

TH_DISTANCE real rootOf(Order order, real total, real p) {
  return order == SQUARING ? sqrt(total) : order == POWERING ? power(total, 1 / p) : total;
}

/* Whether the powers in a total may have overflowed or lost digits. */
TH_DISTANCE bool isExtreme(Order order, real total) {
  const real tiny = (real)(sizeof(real) == sizeof(float) ? 1e-30 : 1e-290);
  return (order == SQUARING || order == POWERING) & ((total < tiny) | (total == INFINITY));
}

/* The distance again, in units of the largest gap. y's elements lie `step` apart. */
TH_DISTANCE real rescaledDistance(Order order, const real *x, const real *y, int64_t step,
                                  int64_t width, real p) {
  real unit = 0, total = 0;
  for (int64_t k = 0; k < width; k++) unit = withGap(LARGEST, unit, x[k] - y[k * step], p);
  if (unit == 0 || unit == INFINITY) return unit;
  for (int64_t k = 0; k < width; k++) total = withGap(order, total, (x[k] - y[k * step]) / unit, p);
  return unit * rootOf(order, total, p);
}

/* g times the derivative of a distance by one of its gaps. Each of several largest gaps has all of
 * it, and a gap or a g of zero gives zero. */
TH_DISTANCE real gapGrad(Order order, real g, real gap, real distance, real p) {
  real directed = gap < 0 ? -g : g, grad;
  switch (order) {
    case COUNTING: return 0;
    case SUMMING: grad = directed; break;
    case SQUARING: grad = g / distance * gap; break;
    case LARGEST: grad = fabs(gap) == distance ? directed : 0; break;
    default: grad = directed * power(fabs(gap) / distance, p - 1);
  }
  return (g == 0) | (gap == 0) ? 0 : grad;
}
