/* Kernels that make several passes over a row. A team of threads shares it out in pieces, each of
 * which is one vector load, and holds those in registers: so a row of up to 8,192 elements is read
 * only once. */
#pragma once

#include "kernels/loop.cuh"

namespace thc {

/* How many pieces of a row a thread holds. The emulation lowers it, to reach those beyond. */
#ifndef THC_HELD
#define THC_HELD 8
#endif

/* Who shares a row: the threads of a block, or nobody. */

struct WholeBlock {
  static INLINE int64_t first() { return threadIdx.x; }
  static INLINE int64_t step() { return blockDim.x; }

  template <typename T, typename Merge>
  static INLINE T join(T value, Merge merge) {
    return acrossBlock(value, merge);
  }
};

struct OneThread {
  static INLINE int64_t first() { return 0; }
  static INLINE int64_t step() { return 1; }

  template <typename T, typename Merge>
  static INLINE T join(T value, Merge) {
    return value;
  }
};

/* forEachRow, with a thread for about four pieces. */
template <typename F>
void forEachHeldRow(const Work &work, int64_t count, int64_t length, F f) {
  forEachRow(work, count, TH_ceilDiv(length, RUN), f);
}

struct Piece {
  int64_t first; /* its place in the row */
  int length;
  int slot; /* where the thread holds it, or THC_HELD */

  /* As a run of a row that begins at `start`. */
  INLINE Run<1> in(int64_t start = 0, int64_t step = 1) const {
    return {{start + first * step}, {step}, length};
  }
};

/* A thread's pieces of a row. The row's first is short if that aligns the others, as it must in a
 * matrix whose width is odd. */
template <typename Team>
struct Pieces {
  int64_t length;
  int skipped;

  template <typename F>
  INLINE void forEach(F f) const {
    int64_t start = Team::first() * RUN - skipped;
    auto visit = [&](int slot) {
      int64_t first = start < 0 ? 0 : start;
      f(Piece{first, (int)(lesser(start + RUN, length) - first), slot});
      start += Team::step() * RUN;
    };
#pragma unroll
    for (int slot = 0; slot < THC_HELD; slot++)
      if (start < length) visit(slot);
    while (start < length) visit(THC_HELD);
  }

  /* The sum of f(piece), for every thread of the team. */
  template <typename Total, typename F>
  INLINE Total sum(F f) const {
    Total total = {};
    forEach([&](Piece piece) { total = total + f(piece); });
    return Team::join(total, Plus());
  }
};

/* For a row whose first element has that offset from an aligned one. */
template <typename Team = WholeBlock>
INLINE Pieces<Team> piecesOf(int64_t length, int64_t start, int64_t step = 1) {
  return {length, step == 1 ? (int)(start % RUN) : 0};
}

/* The elements of those pieces. Narrow ones are widened only when they are used, so that no load
 * waits for the one before. */
template <typename T>
class Held {
 public:
  template <typename Team>
  INLINE Held(const Pieces<Team> &pieces, Source<T> from, int64_t start, int64_t stride = 1)
      : data(from + start), step(stride) {
    Pieces<Team> few = pieces;
    few.length = lesser(few.length, THC_HELD * Team::step() * RUN - few.skipped);
    few.forEach([&](Piece piece) {
      if (piece.slot < THC_HELD) held[piece.slot] = fetch(piece);
    });
  }

  INLINE Pack<Computed<T>> operator[](Piece piece) const {
    Stored stored = piece.slot < THC_HELD ? held[piece.slot] : fetch(piece);
    if constexpr (std::is_same_v<T, Narrow>)
      return widened(stored, data.format);
    else
      return stored;
  }

 private:
  using Stored = Pack<std::conditional_t<std::is_same_v<T, Narrow>, uint16_t, T>>;

  INLINE Stored fetch(Piece piece) const {
    if constexpr (std::is_same_v<T, Narrow>)
      return load(data.bits, piece.in(0, step), 0);
    else
      return load(data, piece.in(0, step), 0);
  }

  Source<T> data;
  int64_t step;
  Stored held[THC_HELD] = {};
};

/* The sum of f(j) over the elements of a piece. */
template <typename F>
INLINE auto sumOver(Piece piece, F f) {
  auto sum = f(0);
  FOR_RUN (j) {
    if (j > 0 && j < piece.length) sum = sum + f(j);
  }
  return sum;
}

} // namespace thc
