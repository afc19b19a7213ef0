/* One unit of a recurrent cell at one step, for every back end: see THCell in core/backend.h. The
 * file that includes this defines `real`, `exp` and `tanh` for it, and TH_CELL, the qualifiers of
 * an inline function. A unit's gates lie `n` apart. */

TH_CELL real logistic(real x) { return 1 / (1 + exp(-x)); }

/* A gradient of zero stays zero. */
TH_CELL real along(real g, real slope) { return g == 0 ? 0 : g * slope; }

TH_CELL void lstmUnit(real *h, real *c, real *gates, const real *drive, real before, int64_t n) {
  real write = logistic(gates[0] + drive[0]), keep = logistic(gates[n] + drive[n]);
  real candidate = tanh(gates[2 * n] + drive[2 * n]), read = logistic(gates[3 * n] + drive[3 * n]);
  real cell = keep * before + write * candidate;
  gates[0] = write, gates[n] = keep, gates[2 * n] = candidate, gates[3 * n] = read;
  *c = cell;
  *h = read * tanh(cell);
}

/* `carry` comes with the gradient of c, and leaves with that of the one before. */
TH_CELL void lstmUnitGrad(real *gradSums, real *carry, real gradH, real gradC, const real *gates,
                          real c, real before, int64_t n) {
  real write = gates[0], keep = gates[n], candidate = gates[2 * n], read = gates[3 * n];
  real squashed = tanh(c), g = *carry + gradC + along(gradH, read * (1 - squashed * squashed));
  gradSums[0] = along(g, candidate * write * (1 - write));
  gradSums[n] = along(g, before * keep * (1 - keep));
  gradSums[2 * n] = along(g, write * (1 - candidate * candidate));
  gradSums[3 * n] = along(gradH, squashed * read * (1 - read));
  *carry = along(g, keep);
}

/* The third gate stays the sum that it came as. */
TH_CELL void gruUnit(real *h, real *candidate, real *gates, const real *drive, real before,
                     int64_t n) {
  real recall = logistic(gates[0] + drive[0]), keep = logistic(gates[n] + drive[n]);
  real fresh = tanh(drive[2 * n] + recall * gates[2 * n]);
  gates[0] = recall, gates[n] = keep;
  *candidate = fresh;
  *h = fresh + keep * (before - fresh);
}

/* `carry` is the part of h's gradient that does not pass through the weight. */
TH_CELL void gruUnitGrad(real *gradSums, real *gradDrive, real *carry, real gradH,
                         const real *gates, real candidate, real before, int64_t n) {
  real recall = gates[0], keep = gates[n], g = gradH + *carry;
  real gradFresh = along(g, (1 - keep) * (1 - candidate * candidate));
  gradDrive[0] = gradSums[0] = along(gradFresh, gates[2 * n] * recall * (1 - recall));
  gradDrive[n] = gradSums[n] = along(g, (before - candidate) * keep * (1 - keep));
  gradDrive[2 * n] = gradFresh;
  gradSums[2 * n] = along(gradFresh, recall);
  *carry = along(g, keep);
}
