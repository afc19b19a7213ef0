/* The device's random numbers are not the CPU's, so these look at their distributions. */
#include <algorithm>
#include <numeric>

#include "harness.h"

namespace {

constexpr int64_t COUNT = 10000;

std::vector<double> draw(THScope *s, THDistribution distribution, THDtype dtype, double a, double b,
                         THDevice device = GPU, THGenerator *generator = nullptr) {
  return valuesOf(
      s, TH_random(s, generator, distribution, dtype, device, TH_SHAPE(COUNT), a, b, nullptr));
}

/* Kolmogorov and Smirnov's test of two samples, which a true match fails once in a million. */
bool haveOneDistribution(std::vector<double> a, std::vector<double> b) {
  std::sort(a.begin(), a.end());
  std::sort(b.begin(), b.end());
  double widest = 0;
  for (size_t i = 0; i < a.size(); i += 7) {
    auto share = [&](const std::vector<double> &x) {
      return (double)(std::upper_bound(x.begin(), x.end(), a[i]) - x.begin()) / x.size();
    };
    widest = std::max(widest, fabs(share(a) - share(b)));
  }
  return widest < 2.7 * sqrt(1.0 / a.size() + 1.0 / b.size());
}

} // namespace

CASE("random: every distribution is the CPU's") {
  const double numbers[][2] = {{-1, 3}, {1, 2},   {0.5, 0.25}, {3, 0},
                               {1, 2},  {0.3, 0}, {0.6, 0},    {2, 9}};
  for (THDistribution d = TH_UNIFORM; d <= TH_INTEGER; d++)
    for (THDtype dtype : d < TH_BERNOULLI ? FLOATING : Types{TH_FLOAT, TH_BYTE, TH_LONG}) {
      auto [a, b] = numbers[d];
      expect(haveOneDistribution(draw(s, d, dtype, a, b), draw(s, d, dtype, a, b, TH_CPU)),
             "distribution " + std::to_string(d) + " of " + TH_dtypeName(dtype));
    }
  EXPECT(!haveOneDistribution(draw(s, TH_NORMAL, TH_FLOAT, 0, 1),
                              draw(s, TH_NORMAL, TH_FLOAT, 0.2, 1)));
  for (double value : draw(s, TH_UNIFORM, TH_FLOAT, 1, 1 + 0x1p-22))
    EXPECT(value >= 1 && value < 1 + 0x1p-22);
}

/* The first test vector of the authors' Random123 is 6627e8d5 e169c58d bc57ac4c 9b00dbd8. */
CASE("random: the generator is Philox-4x32-10") {
  THC_manualSeed(GPU, 0);
  EXPECT(draw(s, TH_INTEGER, TH_LONG, 0, UINT32_MAX)[0] == 0x6627e8d5);
}

CASE("random: a state repeats its draws, and a given generator leaves it alone") {
  THCGenerator state;
  auto first = draw(s, TH_NORMAL, TH_FLOAT, 0, 1);
  EXPECT(THC_generator(GPU, &state));
  auto second = draw(s, TH_NORMAL, TH_FLOAT, 0, 1);
  EXPECT(first != second && THC_setGenerator(GPU, &state));
  THGenerator own;
  TH_manualSeed(&own, 5);
  auto given = draw(s, TH_NORMAL, TH_FLOAT, 0, 1, GPU, &own);
  EXPECT(given != second && given != draw(s, TH_NORMAL, TH_FLOAT, 0, 1, GPU, &own));
  EXPECT(draw(s, TH_NORMAL, TH_FLOAT, 0, 1) == second);
  TH_manualSeed(&own, 5);
  EXPECT(draw(s, TH_NORMAL, TH_FLOAT, 0, 1, GPU, &own) == given);
}

CASE("random: a permutation, and a probability for each element") {
  auto order =
      valuesOf(s, TH_random(s, nullptr, TH_PERMUTATION, TH_INT, GPU, TH_SHAPE(700), 0, 0, nullptr));
  std::vector<double> sorted(700);
  std::iota(sorted.begin(), sorted.end(), 1);
  EXPECT(order != sorted && std::is_permutation(order.begin(), order.end(), sorted.begin()));
  auto trials = [&](const std::vector<double> &chances) {
    return TH_random(s, nullptr, TH_BERNOULLI, TH_BYTE, GPU, TH_SHAPE(4), 0, 0,
                     tensorOf(s, TH_FLOAT, GPU, {4}, chances));
  };
  expectClose({0, 1, 1, 0}, valuesOf(s, trials({0, 1, 1, 0})), 0);
  trials({0, 1.5, 1, 0});
  THC_synchronize(GPU);
  expectError("the probability 1.5 is not between 0 and 1");
}

CASE("random: multinomial, with and without replacement") {
  auto seconds = [&](THDevice device, bool replacement) {
    THTensor *weights =
        TH_expand(s, tensorOf(s, TH_FLOAT, device, {5}, {0, 6, 1, 0, 3}), TH_SHAPE(2000, 5));
    THTensor *picks = TH_multinomial(s, nullptr, weights, 3, replacement);
    for (double sum : valuesOf(s, TH_sum(s, picks, 2))) EXPECT(replacement || sum == 2 + 3 + 5);
    for (double pick : valuesOf(s, picks)) EXPECT(pick == 2 || pick == 3 || pick == 5);
    return valuesOf(s, TH_select(s, picks, 1, 1));
  };
  for (bool replacement : {false, true})
    EXPECT(haveOneDistribution(seconds(GPU, replacement), seconds(TH_CPU, replacement)));
}

CASE("random: bad weights are an error") {
  auto refuse = [&](const std::vector<double> &weights, const char *words) {
    TH_multinomial(s, nullptr, tensorOf(s, TH_FLOAT, GPU, {3}, weights), 2, false);
    THC_synchronize(GPU);
    expectError(words);
  };
  refuse({1, -2, 1}, "the weight -2 is negative");
  refuse({0, 0, 0}, "the weights add up to 0");
  refuse({1, INFINITY, 1}, "the weights add up to inf");
  refuse({0, 1, 0}, "cannot draw 2 samples without replacement from 1 positive");
}
