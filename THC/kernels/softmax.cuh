#pragma once

#include "kernels/row.cuh"

namespace thc {

/* It skips a NaN, which reaches the sum of a softmax anyway. */
struct Larger {
  template <typename real>
  INLINE real operator()(real a, real b) const {
    return b > a ? b : a;
  }
};

/* A zero cancels an infinity or a NaN. */
template <typename real>
INLINE real strongProduct(real x, real y) {
  return x == 0 || y == 0 ? 0 : x * y;
}

/* The largest of some scores, and the sum of their exponentials once that is subtracted. The sum is
 * 0 if all are -inf. */
template <typename real>
struct Normaliser {
  real top = -INFINITY;
  double sum = 0;

  INLINE void raise(real higher) {
    if (higher > top) sum *= exp(top - higher), top = higher;
  }

  /* What is subtracted. */
  INLINE real base() const { return top == -INFINITY ? 0 : top; }
};

/* That of a row, in one pass. scores(piece) gives a pack. */
template <typename real, typename Team, typename Scores>
INLINE Normaliser<real> normaliserOf(const Pieces<Team> &pieces, Scores scores) {
  Normaliser<real> n;
  pieces.forEach([&](Piece piece) {
    Pack<real> x = scores(piece);
    real top = n.top;
    FOR_RUN (j) top = j < piece.length ? Larger()(top, x[j]) : top;
    n.raise(top);
    n.sum += sumOver(piece, [&](int j) { return exp(x[j] - n.base()); });
  });
  n.raise(Team::join(n.top, Larger()));
  n.sum = Team::join(n.sum, Plus());
  return n;
}

} // namespace thc
