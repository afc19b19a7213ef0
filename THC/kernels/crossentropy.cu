/* The cross entropy of rows of scores. A block takes a row. Its normalisers are its largest score,
 * and the logarithm of the sum of the exponentials once that is subtracted. */
#include "kernels/softmax.cuh"

namespace thc {
namespace {

template <typename T>
struct Scores {
  using real = Computed<T>;
  Source<T> x;
  const int64_t *labels;
  int64_t classes, ignored;
  double smoothing;
  Fault *fault;

  static Scores of(Work &work, const THCrossEntropy *how) {
    THTensor x = work.contiguous(*how->x);
    return {sourceOf<T>(&x), work.elements<int64_t>(how->labels),
            x.size[1],       how->ignored,
            how->smoothing,  faultOf(work.device)};
  }

  /* The class of a row, counted from 0, or -1 if it has no loss. */
  INLINE int64_t classOf(int64_t row) const {
    int64_t label = labels[row];
    if (label == ignored) return -1;
    if (label >= TH_INDEX_BASE && label <= classes) return label - TH_INDEX_BASE;
    report(fault, Fault::LABEL, (double)label, classes, TH_INDEX_BASE);
    return -1;
  }

  INLINE real lossOf(int64_t row, int64_t own, Pair<real> *normalisers) const {
    auto pieces = piecesOf(classes, row * classes);
    Held<T> scores(pieces, x, row * classes);
    auto by = normaliserOf<real>(pieces, [&](Piece piece) { return scores[piece]; });
    real logSum = log((real)by.sum);
    *normalisers = {by.top, logSum};
    double gap = by.top - x[row * classes + own];
    if (smoothing == 0) return (real)(gap + logSum);
    double gaps = pieces.template sum<double>([&](Piece piece) {
      Pack<real> values = scores[piece];
      return sumOver(piece, [&](int j) { return (double)(by.top - values[j]); });
    });
    return (real)((1 - smoothing) * gap + smoothing * gaps / classes + logSum);
  }
};

template <typename T>
void score(Work &work, const THTensor *result, const THCrossEntropy *how) {
  using real = Computed<T>;
  auto s = Scores<T>::of(work, how);
  real *losses = dataOf<real>(result);
  Pair<real> *kept = dataOf<Pair<real>>(how->normalisers);
  forEachHeldRow(work, TH_count(result), s.classes, [=] __device__(int64_t row) {
    int64_t own = s.classOf(row);
    Pair<real> normalisers = {};
    real loss = own < 0 ? 0 : s.lossOf(row, own, &normalisers);
    if (threadIdx.x == 0) losses[row] = loss, kept[row] = normalisers;
  });
}

template <typename T>
void differentiate(Work &work, const THTensor *gradX, const THTensor *gradOut,
                   const THCrossEntropy *how) {
  using real = Computed<T>;
  auto s = Scores<T>::of(work, how);
  const real *gs = work.elements<real>(gradOut);
  const Pair<real> *normalisers = work.elements<Pair<real>>(how->normalisers);
  Target<T> out = targetOf<T>(gradX);
  real sure = 1 - (real)s.smoothing, even = (real)s.smoothing / (real)s.classes;
  forEachHeldRow(work, TH_count(gradOut), s.classes, [=] __device__(int64_t row) {
    int64_t own = s.classOf(row), first = row * s.classes;
    real g = own < 0 ? 0 : gs[row], top = normalisers[row].first, logSum = normalisers[row].second;
    piecesOf(s.classes, first).forEach([&](Piece piece) {
      Pack<real> y = load(s.x, piece.in(first), 0);
      FOR_RUN (j) {
        real excess = exp(y[j] - top - logSum) - (piece.first + j == own ? sure : 0) - even;
        y[j] = g == 0 ? 0 : g * excess; /* the scores of an unused row may be NaN */
      }
      store(out, piece.in(first), 0, y);
    });
  });
}

} // namespace

bool crossEntropy(const THTensor *losses, const THCrossEntropy *how) {
  Work work(losses->device);
  FOR_FLOATING(how->x, score)(work, losses, how);
  return work.finish();
}

bool crossEntropyGrad(const THTensor *gradX, const THTensor *gradOut, const THCrossEntropy *how) {
  Work work(gradX->device);
  FOR_FLOATING(gradX, differentiate)(work, gradX, gradOut, how);
  return work.finish();
}

} // namespace thc
