/* Connectionist temporal classification (Graves and others, 2006), for every back end. The file
 * that includes this defines `real`, and TH_CTC, the qualifiers of an inline function.
 *
 * A sequence's states are its labels with a blank before, between and after them. From one frame to
 * the next a path stays in its state, takes the next, or skips a blank where that is allowed. It
 * starts as if from the first state, and ends in one of the last two. The loss is minus the
 * logarithm of the sum, over all paths, of the exponential of a path's total score.
 *
 * All sums are of logarithms in double, as those of a long input are too large for a float to keep
 * their differences. */

/* One sequence, in the contiguous tensors of a THCtc. A state's `arrival` at a frame sums the paths
 * that reach it there, before its own score. */
typedef struct Lattice {
  const real *scores;
  const uint8_t *skips;
  double *arrivals;
  int64_t frames, states, pitch; /* the last is the step from one frame to the next */
} Lattice;

/* The paths that have been in state i at frame t, which may be -1. */
TH_CTC double departure(const Lattice *l, int64_t t, int64_t i) {
  if (i < 0 || t < 0) return i == 0 ? 0 : -INFINITY;
  return l->arrivals[t * l->pitch + i] + l->scores[t * l->pitch + i];
}

/* A NaN in either gives NaN. */
TH_CTC double logAdd(double a, double b) {
  double top = a > b ? a : b, rest = a > b ? b : a;
  return rest - top < -40 || rest == -INFINITY ? top : top + log(1 + exp(rest - top));
}

TH_CTC double arrival(const Lattice *l, int64_t t, int64_t i) {
  double sum = logAdd(departure(l, t - 1, i), departure(l, t - 1, i - 1));
  return l->skips[i] ? logAdd(sum, departure(l, t - 1, i - 2)) : sum;
}

/* All the whole paths, once every arrival is known. */
TH_CTC double allPaths(const Lattice *l) {
  return logAdd(departure(l, l->frames - 1, l->states - 1),
                departure(l, l->frames - 1, l->states - 2));
}

/* The gradient of a score, given g, that of the loss, and `later`, those of the next frame's
 * scores. It is -g times the share of all paths that go through the state, and 0 if there are none.
 */
TH_CTC double scoreGrad(const Lattice *l, int64_t t, int64_t i, double g, const real *later) {
  if (t >= l->frames || i >= l->states || g == 0) return 0;
  double own = departure(l, t, i), sum = 0;
  if (own == -INFINITY) return 0;
  if (t == l->frames - 1) return i < l->states - 2 ? 0 : -g * exp(own - allPaths(l));
  for (int64_t next = i; next <= i + 2 && next < l->states; next++)
    if (later[next] != 0 && (next < i + 2 || l->skips[next]))
      sum += later[next] * exp(own - l->arrivals[(t + 1) * l->pitch + next]);
  return sum;
}
