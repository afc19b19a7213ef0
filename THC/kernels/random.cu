/* Random fills. Each element gets 128 bits from Philox-4x32-10 (Salmon, Moraes, Dror and Shaw,
 * 2011), whose key is the seed and whose counter is the element's row-major position and the number
 * of the draw. The values therefore depend on neither the device nor the layout. */
#include "core/generator.h"
#include "kernels/loop.cuh"

namespace thc {
namespace {

struct Bits {
  uint64_t first, second;
};

INLINE Bits bitsAt(const Ticket &ticket, int64_t position) {
  uint64_t seed = ticket.base ? ticket.base->seed : ticket.key.seed;
  uint64_t draw = ticket.key.draws + (ticket.base ? ticket.base->draws : 0);
  uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
  uint32_t a = (uint32_t)position, b = (uint32_t)(position >> 32);
  uint32_t c = (uint32_t)draw, d = (uint32_t)(draw >> 32);
#pragma unroll
  for (int round = 0; round < 10; round++, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
    uint64_t p = UINT64_C(0xd2511f53) * a, q = UINT64_C(0xcd9e8d57) * c;
    a = (uint32_t)(q >> 32) ^ b ^ key0, b = (uint32_t)q;
    c = (uint32_t)(p >> 32) ^ d ^ key1, d = (uint32_t)p;
  }
  return {(uint64_t)b << 32 | a, (uint64_t)d << 32 | c};
}

/* In [0, 1). */
template <typename real>
INLINE real fractionOf(uint64_t bits) {
  if constexpr (std::is_same_v<real, float>)
    return (float)(uint32_t)(bits >> 40) * 0x1p-24f;
  else
    return (double)(bits >> 11) * 0x1p-53;
}

/* Exponential with the rate 1, and never 0. All the bits count, for the sake of the tail. */
template <typename real>
INLINE real exponentialOf(uint64_t bits) {
  real fraction = (real)(bits | 1) * (real)0x1p-64;
  return fraction < 1 ? -log(fraction) : (real)0x1p-54;
}

template <typename real, typename F>
void fillWith(const Work &work, const THTensor *out, Ticket ticket, F valueOf) {
  real *data = dataOf<real>(out);
  THTensor positions = contiguousLayout(out->shape);
  forEach(work, elementsOf(out->shape, {out, &positions}), [=] __device__(const Run<2> &e) {
    data[e.at[0]] = valueOf(bitsAt(ticket, e.at[1]), e.at[1]);
  });
}

template <typename real>
struct Continuous {
  THDistribution distribution;
  double a, b;
  real last; /* rounding could give b itself, which a uniform draw leaves out */

  INLINE real operator()(Bits bits, int64_t) const {
    real u = fractionOf<real>(bits.first), pi = (real)M_PI;
    if (distribution == TH_UNIFORM) {
      real value = (real)(a + u * (b - a));
      return value == (real)b ? last : value;
    }
    if (distribution == TH_CAUCHY) return (real)a + (real)b * tan(pi * (u - (real)0.5));
    real e = exponentialOf<real>(bits.second);
    if (distribution == TH_EXPONENTIAL) return e / (real)a;
    real normal = (real)a + (real)b * sqrt(2 * e) * cos(2 * pi * u); /* Box and Muller */
    return distribution == TH_LOG_NORMAL ? exp(normal) : normal;
  }
};

template <typename real>
void drawContinuous(const Work &work, const THTensor *out, Ticket ticket, const THDraw *draw) {
  real last = nextafter((real)draw->b, (real)draw->a);
  fillWith<real>(work, out, ticket, Continuous<real>{draw->distribution, draw->a, draw->b, last});
}

template <typename real>
struct Discrete {
  THDistribution distribution;
  double a;
  uint64_t low, span;    /* of a range of integers */
  const double *chances; /* NULL, or one for each element */
  Fault *fault;

  INLINE real operator()(Bits bits, int64_t position) const {
    if (distribution == TH_INTEGER)
      return (real)(int64_t)(low + (bits.first > span ? bits.first % (span + 1) : bits.first));
    if (distribution == TH_GEOMETRIC)
      return (real)((int64_t)(exponentialOf<double>(bits.first) / -log(a)) + 1);
    double chance = chances ? chances[position] : a;
    if (!(chance >= 0 && chance <= 1)) report(fault, Fault::PROBABILITY, chance);
    return fractionOf<double>(bits.first) < chance;
  }
};

template <typename real>
void drawDiscrete(const Work &work, const THTensor *out, Ticket ticket, const THDraw *draw,
                  const THTensor *chances) {
  uint64_t low = TH_toInteger(draw->a), span = (uint64_t)TH_toInteger(draw->b) - low;
  fillWith<real>(work, out, ticket,
                 Discrete<real>{draw->distribution, draw->a, low, span, dataOf<double>(chances),
                                faultOf(work.device)});
}

struct Raw {
  INLINE uint64_t operator()(Bits bits, int64_t) const { return bits.first; }
};

/* The order that sorts random keys. */
void drawPermutation(Work &work, const THTensor *out, Ticket ticket) {
  THTensor keys = work.tensor(TH_LONG, shapeOf({TH_count(out)}));
  THTensor sorted = work.tensorLike(keys), order = work.tensorLike(keys);
  fillWith<uint64_t>(work, &keys, ticket, Raw());
  sort(&sorted, &order, &keys, 0, false);
  order = reshaped(order, out->shape);
  copy(out, &order);
}

/* ---- Positions by weight, which are rows of contiguous doubles ---- */

void checkWeights(const Work &work, const THTensor *weights, int64_t needed) {
  const double *data = dataOf<double>(weights);
  int64_t length = weights->size[weights->dim - 1];
  Fault *fault = faultOf(work.device);
  /* Apart, since racing notes must be of one kind. */
  forEach(work, TH_count(weights), [=] __device__(int64_t i) {
    if (!(data[i] >= 0)) report(fault, Fault::WEIGHT, data[i]);
  });
  for (Fault::Kind kind : {Fault::TOTAL_WEIGHT, Fault::TOO_FEW_WEIGHTS}) {
    if (kind == Fault::TOO_FEW_WEIGHTS && needed == 1) break;
    forEachRow(work, TH_count(weights) / length, length, [=] __device__(int64_t row) {
      double total = 0;
      for (int64_t i = row * length + threadIdx.x; i < (row + 1) * length; i += blockDim.x)
        total += kind == Fault::TOTAL_WEIGHT ? data[i] : data[i] > 0;
      total = acrossBlock(total, Plus());
      bool wrong = kind == Fault::TOTAL_WEIGHT ? total == 0 || total == INFINITY : total < needed;
      if (wrong && threadIdx.x == 0) report(fault, kind, total, needed);
    });
  }
}

struct Categorical {
  const double *weights, *sums; /* the second are running */
  int64_t length, samples;

  INLINE int64_t operator()(Bits bits, int64_t position) const {
    int64_t start = position / samples * length, low = 0, high = length - 1;
    double target = fractionOf<double>(bits.first) * sums[start + high];
    while (low < high) {
      int64_t middle = (low + high) / 2;
      if (sums[start + middle] > target)
        high = middle;
      else
        low = middle + 1;
    }
    /* Sums made in parallel can rise by a rounding error where the weight is 0. */
    while (low > 0 && weights[start + low] == 0) low--;
    return low + TH_INDEX_BASE;
  }
};

void drawWithReplacement(Work &work, const THTensor *out, Ticket ticket, const THTensor *weights) {
  int dim = out->dim - 1;
  THTensor sums = work.tensor(TH_DOUBLE, weights->shape);
  scan(TH_SUM, &sums, weights, dim, false);
  fillWith<int64_t>(work, out, ticket,
                    Categorical{dataOf<double>(weights), dataOf<double>(&sums), weights->size[dim],
                                out->size[dim]});
}

/* The logarithm of an exponential waiting time, whose rate is the weight. */
struct Arrival {
  const double *weights;

  INLINE double operator()(Bits bits, int64_t position) const {
    return log(exponentialOf<double>(bits.first)) - log(weights[position]);
  }
};

/* The order in which such times run out is that of draws without replacement. */
void drawDistinct(Work &work, const THTensor *out, Ticket ticket, const THTensor *weights) {
  THTensor times = work.tensor(TH_DOUBLE, weights->shape);
  THTensor earliest = work.tensor(TH_DOUBLE, out->shape);
  fillWith<double>(work, &times, ticket, Arrival{dataOf<double>(weights)});
  sort(&earliest, out, &times, out->dim - 1, false);
}

} // namespace

bool random(const THTensor *out, const THDraw *draw, const THTensor *parameter) {
  Work work(out->device);
  Ticket ticket = drawTicket(out->device, draw->generator);
  if (draw->distribution < TH_BERNOULLI) {
    FOR_PLAIN_FLOATING(out, drawContinuous)(work, out, ticket, draw);
  } else if (draw->distribution < TH_PERMUTATION) {
    FOR_PLAIN(out, drawDiscrete)(work, out, ticket, draw, parameter);
  } else if (draw->distribution == TH_PERMUTATION) {
    drawPermutation(work, out, ticket);
  } else {
    bool replaced = draw->distribution == TH_CATEGORICAL;
    checkWeights(work, parameter, replaced ? 1 : out->size[out->dim - 1]);
    (replaced ? drawWithReplacement : drawDistinct)(work, out, ticket, parameter);
  }
  return work.finish();
}

} // namespace thc
