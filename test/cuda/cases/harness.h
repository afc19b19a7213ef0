/* The cases that check THC, on a GPU or on its emulation. main.cpp says how to run them. */
#pragma once

#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "TH/TH.h"
#include "THC/THC.h"
#include "core/dtype.h"
#include "core/layout.h"
#include "counts.h"
#include "ops/fused.h"

using Sizes = std::vector<int64_t>;
using Types = std::vector<THDtype>;

constexpr THDevice GPU = 1;

/* Those of a set that has a bit for each, with float first. */
Types typesIn(unsigned set);

inline const Types FLOAT = {TH_FLOAT}, ALL_TYPES = typesIn(~0u);
inline const Types FLOATING = typesIn(TH_FLOATING_TYPES), NARROW = typesIn(TH_NARROW_TYPES);
inline const Types PLAIN_FLOATING = typesIn(TH_FLOATING_TYPES & ~TH_NARROW_TYPES);

/* The distance from 1 to the next number, or 0 for integers. */
double epsilonOf(THDtype dtype);

THShape shapeOf(const Sizes &sizes);

/* The elements in row-major order, from any device. */
std::vector<double> valuesOf(THScope *s, THTensor *x);

/* A contiguous tensor that holds them. */
THTensor *tensorOf(THScope *s, THDtype dtype, THDevice device, const Sizes &sizes,
                   const std::vector<double> &values);

/* ---- Cases that check for themselves ---- */

using Check = std::function<void(THScope *s)>;

/* Enters a case. It is for a static initialiser, and returns true. */
bool enter(const char *name, Check check);

/* Each throws if what it expects is not so, or if TH has an error waiting. */
void expect(bool condition, const std::string &what = "");
void expectClose(const std::vector<double> &wanted, const std::vector<double> &got,
                 double tolerance, const std::string &what = "");

/* Takes the waiting error, which must have these words. */
void expectError(const std::string &words);

#define EXPECT(...) expect(__VA_ARGS__, "line " + std::to_string(__LINE__) + ": " #__VA_ARGS__)

/* Ends a case that this machine cannot run. */
[[noreturn]] void skip(const std::string &reason);

/* The emulation's counts so far. It skips the case on a GPU. */
THCCounts emulatedCounts();
bool isEmulated();

/* THC_failEngines. It skips the case on a GPU. */
void failEngines(int status);

/* Whether the device computes nothing, so that a case can fail only by an error. */
bool isNull();

/* A switch that is set for as long as this lives. */
struct Switched {
  THCSwitch which;
  bool before = THC_switch(which);

  Switched(THCSwitch given, bool on) : which(given) { THC_setSwitch(which, on); }
  ~Switched() { THC_setSwitch(which, before); }
};

/* ---- Cases that compare a device with the CPU ---- */

enum Layout { CONTIGUOUS, CHANNELS_LAST, MISALIGNED, GAPPED, REVERSED, LAYOUT_COUNT };

/* One run of such a case. Both devices get the same inputs. Each is a view of a larger tensor,
 * which is compared afterwards as a whole: that checks work in place, and finds stray writes. */
class Trial {
 public:
  Trial(THScope *scope, THDevice on, THDtype type, Layout laid)
      : s(scope), device(on), dtype(type), layout(laid) {}

  /* Of the trial's type: floating values in [low, high), or integers up to four times as large. */
  THTensor *input(const Sizes &sizes, double low = -2, double high = 2);

  /* The same, but its gradient is compared too. */
  THTensor *leaf(const Sizes &sizes, double low = -2, double high = 2);

  /* Whole numbers from `low` to `high` inclusive. */
  THTensor *whole(THDtype type, const Sizes &sizes, int64_t low, int64_t high);

  /* An input that is often a zero, an infinity, a NaN or a tie. */
  THTensor *awkward(const Sizes &sizes);

  THTensor *placed(THDtype type, const Sizes &sizes, const std::vector<double> &values);

  /* Has a result compared, and the gradients of the leaves if it is tracked. */
  void give(THTensor *result);

  THScope *const s;
  const THDevice device;
  const THDtype dtype;
  const Layout layout;

  /* For floating results: |difference| / (1 + |value|) may be this many times the epsilon of the
   * type's arithmetic. Unless that is 0, a narrow result may then round the other way. */
  double roundings = 8;

  /* How many roundings of a narrow type that may come to, for an op that goes in several steps. */
  double narrowRoundings = 1;

  /* Whether the case reads values as it goes, so that it cannot be captured. */
  bool needsHost = false;

  std::vector<THTensor *> results, bases;

  /* The inputs as they were at first, on the CPU. A trial that has its bases beforehand uses those.
   */
  std::vector<THTensor *> originals;

 private:
  std::mt19937 random{7};
  std::vector<THTensor *> leaves;
  size_t inputCount = 0;
};

/* Enters a case, which runs for the first type in every layout and for each other in two. For
 * narrow types it also runs inside a capture. */
bool compare(const char *name, const Types &types, void (*body)(Trial &t, THScope *s));

#define JOIN(a, b) a##b
#define NUMBERED(name, line) JOIN(name, line)

#define CASE(name)                                                              \
  static void NUMBERED(body, __LINE__)(THScope *);                              \
  static bool NUMBERED(case, __LINE__) = enter(name, NUMBERED(body, __LINE__)); \
  static void NUMBERED(body, __LINE__)([[maybe_unused]] THScope * s)

#define COMPARE(name, types)                                                             \
  static void NUMBERED(body, __LINE__)(Trial &, THScope *);                              \
  static bool NUMBERED(case, __LINE__) = compare(name, types, NUMBERED(body, __LINE__)); \
  static void NUMBERED(body, __LINE__)(Trial & t, [[maybe_unused]] THScope * s)

/* ---- coverage.cpp ---- */

/* Has the entries of the device's tables note that they are called. */
void watchEntries(THDevice device);
std::vector<std::string> entriesNotCalled();
