#include "kernels/softmax.cuh"

namespace thc {
namespace {

template <typename T, typename Team>
struct Softmax {
  using real = Computed<T>;
  Loop<2> slices;
  Target<T> out;
  Source<T> x;
  int64_t length, outStep, xStep;
  bool logarithm;

  INLINE void operator()(int64_t n) const {
    Run<2> slice = slices[n];
    auto pieces = piecesOf<Team>(length, slice.at[1], xStep);
    Held<T> row(pieces, x, slice.at[1], xStep);
    auto by = normaliserOf<real>(pieces, [&](Piece piece) { return row[piece]; });
    real finish = logarithm ? log((real)by.sum) : 1 / (real)by.sum;
    pieces.forEach([&](Piece piece) {
      Pack<real> y = row[piece];
      FOR_RUN (j) y[j] = logarithm ? y[j] - by.top - finish : exp(y[j] - by.top) * finish;
      store(out, piece.in(slice.at[0], outStep), 0, y);
    });
  }
};

template <typename T, typename Team>
Softmax<T, Team> softmaxOf(const THTensor *out, const THTensor *x, int dim, bool logarithm) {
  return {elementsOf(heads(*out, dim).shape, {out, x}),
          targetOf<T>(out),
          sourceOf<T>(x),
          x->size[dim],
          out->stride[dim],
          x->stride[dim],
          logarithm};
}

/* Where slices are short or lie side by side, a thread for each reads memory in order. */
bool isForOneThread(const THTensor *x, int dim) {
  return x->size[dim] <= RUN || x->stride[dim] >= WARP;
}

template <typename T>
void softmaxAs(const Work &work, const THTensor *out, const THTensor *x, int dim, bool logarithm) {
  int64_t length = x->size[dim], slices = TH_count(x) / length;
  if (isForOneThread(out, dim))
    forEach(work, slices, softmaxOf<T, OneThread>(out, x, dim, logarithm));
  else
    forEachHeldRow(work, slices, length, softmaxOf<T, WholeBlock>(out, x, dim, logarithm));
}

template <typename T, typename Team>
struct Gradient {
  using real = Computed<T>;
  Loop<3> rows;
  Target<T> out;
  Source<T> gs, ys;
  int64_t length, step, gStep, yStep;
  bool logarithm;

  static Gradient of(const THTensor *gradX, const THTensor *gradOut, const THTensor *y,
                     bool logarithm) {
    int dim = gradX->dim - 1;
    return {elementsOf(heads(*gradX, dim).shape, {gradX, gradOut, y}),
            targetOf<T>(gradX),
            sourceOf<T>(gradOut),
            sourceOf<T>(y),
            gradX->size[dim],
            gradX->stride[dim],
            gradOut->stride[dim],
            y->stride[dim],
            logarithm};
  }

  INLINE void operator()(int64_t n) const {
    Run<3> row = rows[n];
    auto pieces = piecesOf<Team>(length, row.at[0], step);
    Held<T> heldG(pieces, gs, row.at[1], gStep), heldY(pieces, ys, row.at[2], yStep);
    real total = (real)pieces.template sum<double>([&](Piece piece) {
      Pack<real> g = heldG[piece], y = heldY[piece];
      return sumOver(piece, [&](int j) { return logarithm ? g[j] : strongProduct(g[j], y[j]); });
    });
    pieces.forEach([&](Piece piece) {
      Pack<real> g = heldG[piece], y = heldY[piece];
      FOR_RUN (j) {
        g[j] = logarithm ? g[j] - strongProduct<real>(exp(y[j]), total)
                         : strongProduct(g[j] - total, y[j]);
      }
      store(out, piece.in(row.at[0], step), 0, g);
    });
  }
};

template <typename T>
void differentiate(const Work &work, const THTensor *gradX, const THTensor *gradOut,
                   const THTensor *y, bool logarithm) {
  int64_t length = gradX->size[gradX->dim - 1], rows = TH_count(gradX) / length;
  if (isForOneThread(gradX, gradX->dim - 1))
    forEach(work, rows, Gradient<T, OneThread>::of(gradX, gradOut, y, logarithm));
  else
    forEachHeldRow(work, rows, length, Gradient<T, WholeBlock>::of(gradX, gradOut, y, logarithm));
}

} // namespace

bool softmax(const THTensor *out, const THTensor *x, int dim, bool log) {
  Work work(out->device);
  FOR_FLOATING(out, softmaxAs)(work, out, x, dim, log);
  return work.finish();
}

bool softmaxGrad(const THTensor *gradX, const THTensor *gradOut, const THTensor *y, bool log) {
  Work work(gradX->device);
  FOR_FLOATING(gradX, differentiate)(work, gradX, gradOut, y, log);
  return work.finish();
}

} // namespace thc
