/* Usage: cuda-cases [--list] [--after CASE] [WORDS...]
 *
 * Runs the cases whose names contain any of the words, or else all, and then also checks that they
 * reached every entry of the back end. It prints a line for each, and fails if any does.
 *
 * With MOONFLOW_CUDA_UNCACHED=1 each tensor is a block of its own, whose bounds the emulation or
 * compute-sanitizer can watch. */
#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <stdexcept>

#include "harness.h"

namespace {

struct Case {
  std::string name;
  Check check;
};

struct Skipped {
  std::string reason;
};

std::vector<Case> &cases() {
  static std::vector<Case> all;
  return all;
}

enum Outcome { PASSED, FAILED, SKIPPED };

Outcome run(const Case &c) {
  const char *const words[] = {"ok", "FAILED", "skipped"};
  Outcome outcome = PASSED;
  std::string note;
  auto start = std::chrono::steady_clock::now();
  printf("%-80s", c.name.c_str());
  fflush(stdout);
  THScope *s = TH_newScope();
  TH_manualSeed(nullptr, 1);
  THC_manualSeed(GPU, 1);
  try {
    c.check(s);
    expect(THC_synchronize(GPU));
  } catch (const std::runtime_error &failure) {
    outcome = FAILED, note = failure.what();
  } catch (const Skipped &skipped) {
    outcome = SKIPPED, note = skipped.reason;
  }
  TH_backendOf(GPU)->freeCapture(TH_backendOf(GPU)->endCapture(GPU)); /* one that failed midway */
  TH_takeError();
  THC_setStream(GPU, nullptr);
  TH_freeScope(s);
  std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  printf(" %5.2f s  %s%s%s\n", seconds.count(), words[outcome], note.empty() ? "" : ": ",
         note.c_str());
  return outcome;
}

void checkCoverage(THScope *) {
  std::string missed;
  for (const std::string &name : entriesNotCalled()) missed += " " + name;
  expect(missed.empty(), "no case called" + missed);
}

/* A fault such as an illegal address ends CUDA for the process, so a new one takes the rest. */
void restartAfter(const Case &c, const char *program, const std::vector<std::string> &words) {
  std::vector<const char *> arguments = {program, "--after", c.name.c_str()};
  for (const std::string &word : words) arguments.push_back(word.c_str());
  arguments.push_back(nullptr);
  puts("that ended CUDA for this process, so another goes on");
  fflush(stdout);
  execv("/proc/self/exe", (char *const *)arguments.data());
}

} // namespace

bool enter(const char *name, Check check) {
  cases().push_back({name, std::move(check)});
  return true;
}

void skip(const std::string &reason) { throw Skipped{reason}; }

bool isEmulated() {
  THCVersions versions;
  THC_versions(&versions);
  return versions.emulated;
}

THCCounts emulatedCounts() {
  auto counts = (decltype(&THC_counts))dlsym(RTLD_DEFAULT, "THC_counts");
  if (!isEmulated()) skip("only the emulation counts calls");
  return *counts();
}

void failEngines(int status) {
  emulatedCounts();
  ((decltype(&THC_failEngines))dlsym(RTLD_DEFAULT, "THC_failEngines"))(status);
}

bool isNull() {
  static const bool null = !isEmulated() && dlsym(RTLD_DEFAULT, "THC_counts");
  return null;
}

int main(int argc, char **argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  if (words == std::vector<std::string>{"--list"}) {
    for (const Case &c : cases()) puts(c.name.c_str());
    return EXIT_SUCCESS;
  }
  std::string fatal; /* the case that ended the process before this one */
  if (words.size() >= 2 && words[0] == "--after")
    fatal = words[1], words.erase(words.begin(), words.begin() + 2);
  if (!THC_init()) return fprintf(stderr, "%s\n", TH_takeError()), EXIT_FAILURE;
  THC_setSwitch(THC_TF32_CONVOLUTION, false);
  watchEntries(GPU);
  if (words.empty() && fatal.empty())
    enter("coverage: every entry of the back end was called", checkCoverage);
  int counts[3] = {0, !fatal.empty(), 0};
  bool begun = fatal.empty();
  for (const Case &c : cases()) {
    bool wanted = words.empty();
    for (const std::string &word : words) wanted |= c.name.find(word) != std::string::npos;
    if (wanted && begun) {
      Outcome outcome = run(c);
      counts[outcome]++;
      if (outcome == FAILED && !THC_synchronize(GPU)) restartAfter(c, argv[0], words);
    }
    begun |= c.name == fatal;
  }
  TH_emptyCache(); /* the emulation looks at a block's guards when it is freed */
  printf("%d passed, %d failed, %d skipped\n", counts[PASSED], counts[FAILED], counts[SKIPPED]);
  return counts[FAILED] == 0 && counts[PASSED] + counts[SKIPPED] > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
