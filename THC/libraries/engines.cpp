/* cuDNN ranks engines for a graph, but one that it lists may still fail to make a plan, or to run
 * it, with any status. So each is trusted only once it has run, and until then the next waits. */
#include "libraries/engines.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <unordered_map>

#include "kernels/kernels.h"
#include "libraries/handles.h"
#include "libraries/libraries.h"

namespace thc {
namespace {

/* The most workspace that an engine is given at first, unless THC_CUDNN_FASTEST is on. */
constexpr int64_t MODEST_WORKSPACE = 1 << 30;

constexpr int MOST_TIMED = 10;

/* A program whose sizes keep changing would otherwise gather plans without end. */
constexpr size_t MOST_CHOICES = 1 << 11;

/* Some engines compile their kernels for each shape, which takes as long as a thousand runs. That
 * is done at once only so often, and after that for a job that has been run so many times. */
constexpr int FREE_COMPILATIONS = 32, RUNS_WORTH_COMPILING = 1024;

/* The second has the slow engines that take anything. */
constexpr cudnnBackendHeurMode_t RANKINGS[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};

struct Engine {
  enum State { LISTED, PLANNED, PROVEN, FAILED /* to run */, UNFIT };

  Descriptor configuration;
  bool compiles;
  Descriptor plan;
  bool captured = false; /* whether a capture may have its kernels */
  State state = LISTED;
  int64_t workspace = 0;
  double seconds = INFINITY;
};

/* A graph, and its engines with the best first. */
struct Choice {
  Refusal refusal;
  Graph graph{refusal};
  std::vector<Engine> engines;
  size_t rankings = 0, rankingsMade = 0; /* of RANKINGS */
  bool timed = false;
  bool passedOver = false; /* whether an engine was, since it compiles */
  int64_t runs = 0;
};

/* A plan serves one thread at a time, so each keeps its own beside its handle. */
struct Library {
  cudnnHandle_t handle;
  std::unordered_map<std::string, std::shared_ptr<Choice>> choices; /* shared with captures */
  size_t kept;                                                      /* by the last sweep */
  int compilations;
};

Library *libraryFor(THDevice device) {
  Library *library = handleSlot<Library>(device);
  if (!library || library->handle) return library;
  Refusal refusal;
  cudnnHandle_t made;
  if (!refusal.passes(cudnnCreate(&made))) return refusal.raise("start"), nullptr;
  library->handle = made;
  return library;
}

template <typename Note>
unsigned notesOf(const Descriptor &engine, cudnnBackendAttributeName_t kind) {
  Note notes[32];
  int64_t count = engine.get(kind, notes, std::size(notes));
  unsigned set = count < 0 ? ~0u : 0;
  for (int64_t i = 0; i < count; i++) set |= 1u << notes[i];
  return set;
}

/* A timed choice would differ from run to run. */
bool isTimed(const Job &job) {
  return (job.flags & Job::TUNABLE) && THC_switch(THC_CUDNN_BENCHMARK) &&
         !THC_switch(THC_CUDNN_DETERMINISTIC);
}

class Chooser {
 public:
  Chooser(const Job &given, Library &own, Choice &kept)
      : job(given), library(own), choice(kept), engines(kept.engines) {
    if (++choice.runs < RUNS_WORTH_COMPILING || !choice.passedOver || captureOn(device)) return;
    choice.passedOver = false;
    for (Engine &e : engines) e.state = Engine::FAILED; /* to be listed again in their turn */
    choice.rankingsMade = 0;
  }

  /* Returns whether an engine ran. One that works after others have not goes before them, as
   * finding that memory is short means emptying the cache. */
  bool run() {
    if (!engines.empty() && engines[0].state == Engine::PROVEN && runProven(engines[0]))
      return true;
    for (bool modest : {true, false})
      for (size_t i = 0; !TH_failed() && exists(i); i++) {
        Engine &e = engines[i];
        if (!plan(e) || isGreedy(e) == modest || !attempt(e)) continue;
        std::rotate(engines.begin(), engines.begin() + i, engines.begin() + i + 1);
        return dropRest(), true;
      }
    dropUnfit();
    bool anyFailed = false;
    for (Engine &e : engines) /* the cause may pass */
      if (e.state == Engine::FAILED) e.state = Engine::PLANNED, anyFailed = true;
    if (!anyFailed && leastLacking < INT64_MAX)
      Work(device).array<char>(leastLacking); /* this says so */
    return false;
  }

  void sortByTime() {
    THCEvent *start = THC_newEvent(device, true), *end = THC_newEvent(device, true);
    for (size_t i = 0, count = 0; !TH_failed() && count < MOST_TIMED && i < engines.size(); i++) {
      Engine &e = engines[i];
      if (!plan(e) || isGreedy(e) || !rehearse(e)) continue;
      if (THC_recordEvent(start) && execute(e, true) && THC_recordEvent(end))
        e.seconds = THC_elapsed(start, end), count++;
    }
    THC_freeEvent(start);
    THC_freeEvent(end);
    if (TH_failed()) return;
    std::stable_sort(engines.begin(), engines.end(),
                     [](const Engine &a, const Engine &b) { return a.seconds < b.seconds; });
    choice.timed = true;
  }

  /* Whether there is an engine of that rank. */
  bool exists(size_t rank) {
    while (rank >= engines.size() && choice.rankingsMade < choice.rankings)
      list(RANKINGS[choice.rankingsMade++]);
    return rank < engines.size();
  }

 private:
  template <typename Test>
  void dropFrom(size_t first, Test isDropped) {
    engines.erase(std::remove_if(engines.begin() + first, engines.end(),
                                 [&](const Engine &e) { return !e.captured && isDropped(e); }),
                  engines.end());
  }

  /* A list takes a megabyte, and can be made again. */
  void dropRest() {
    dropFrom(1, [](const Engine &) { return true; });
    choice.rankingsMade = 0;
  }

  void dropUnfit() {
    dropFrom(0, [](const Engine &e) { return e.state == Engine::UNFIT; });
  }

  /* The two switches ask for the best engine, or for the same each time. */
  bool mayCompile() const {
    return library.compilations < FREE_COMPILATIONS || choice.runs >= RUNS_WORTH_COMPILING ||
           THC_switch(THC_CUDNN_BENCHMARK) || THC_switch(THC_CUDNN_DETERMINISTIC);
  }

  void list(cudnnBackendHeurMode_t mode) {
    Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, choice.refusal);
    if (!heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, choice.graph.raw())
             .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode)
             .finalize())
      return;
    std::vector<Descriptor> listed;
    std::vector<cudnnBackendDescriptor_t> raw;
    for (int64_t n = heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, raw.data(), 0); n > 0; n--)
      raw.push_back(listed.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, choice.refusal).raw());
    int64_t count =
        raw.empty() ? 0 : heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, raw.data(), raw.size());
    for (int64_t i = 0; i < count; i++) consider(std::move(listed[i]));
  }

  /* Under Winograd's transform or Fourier's, a value's rounding errors, or a NaN, reach results
   * whose window does not hold it. */
  void consider(Descriptor configuration) {
    Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR, choice.refusal);
    cudnnBackendDescriptor_t raw = engine.raw();
    if (configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, &raw, 1) != 1) return;
    unsigned numerical =
        notesOf<cudnnBackendNumericalNote_t>(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE);
    bool compiles = notesOf<cudnnBackendBehaviorNote_t>(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE) &
                    1 << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
#define IS(note) (numerical >> CUDNN_NUMERICAL_NOTE_##note & 1)
    if (IS(FFT) || IS(WINOGRAD) || IS(DOWN_CONVERT_INPUTS) || IS(REDUCED_PRECISION_REDUCTION) ||
        (IS(NONDETERMINISTIC) && THC_switch(THC_CUDNN_DETERMINISTIC)) ||
        (IS(TENSOR_CORE) && (job.flags & Job::EXACT)) ||
        ((job.flags & Job::ONLY_FAST) && (compiles || !IS(TENSOR_CORE))))
      return;
    engines.push_back({std::move(configuration), compiles});
#undef IS
  }

  bool plan(Engine &e) {
    if (e.state != Engine::LISTED) return e.state < Engine::FAILED;
    if (e.compiles && !mayCompile())
      return choice.passedOver = true, e.state = Engine::UNFIT, false;
    library.compilations += e.compiles;
    e.plan = Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, choice.refusal);
    bool made = e.plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, library.handle)
                    .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, e.configuration.raw())
                    .finalize() &&
                e.plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, &e.workspace, 1) == 1;
    if (made || !choice.refusal.isForMemory()) e.state = made ? Engine::PLANNED : Engine::UNFIT;
    return made;
  }

  static bool isGreedy(const Engine &e) {
    return e.workspace > MODEST_WORKSPACE && !THC_switch(THC_CUDNN_FASTEST);
  }

  bool attempt(Engine &e) {
    if (e.state == Engine::PLANNED && (job.flags & (Job::ADDS | Job::RECTIFIES)) && !rehearse(e))
      return false;
    return e.state == Engine::PROVEN ? runProven(e) : execute(e, false);
  }

  /* A sum that a failed run may have begun on cannot be made again. */
  bool runProven(Engine &e) {
    if (execute(e, false)) return true;
    if (e.state == Engine::FAILED && (job.flags & Job::ADDS)) choice.refusal.raise(job.name);
    return false;
  }

  /* A first run that spoils nothing. An engine that loses a NaN ends the search, since those that
   * promise not to are slow. */
  bool rehearse(Engine &e) {
    if (!(job.flags & Job::RECTIFIES)) return execute(e, true);
    if (captureOn(device) || !execute(e, true)) return false;
    if (beginsWithNan(*job.tensors[0])) return true;
    e.state = Engine::PLANNED;
    if (TH_failed()) return false;
    for (Engine &other : engines) other.state = Engine::UNFIT;
    choice.rankings = 0;
    return false;
  }

  /* Returns false, with no error, if the engine fails or has no room. */
  bool execute(Engine &e, bool rehearsal) {
    if (TH_failed()) return false;
    Work work(device);
    auto tensors = job.tensors;
    THTensor sum, nans;
    if (rehearsal && (job.flags & Job::ADDS)) tensors[0] = &(sum = work.tensorLike(*tensors[0]));
    if (rehearsal && (job.flags & Job::RECTIFIES)) {
      auto last = std::find_if(tensors.rbegin(), tensors.rend(), [](auto *x) { return x; });
      *last = &(nans = work.tensorLike(**last));
      fill(&nans, NAN);
    }
    if (TH_failed()) return false;
    char *workspace = work.array<char>(e.workspace);
    if (TH_failed()) return TH_takeError(), leastLacking = TH_min(leastLacking, e.workspace), false;
    Bindings bound = choice.graph.constants;
    for (size_t slot = 0; slot < tensors.size(); slot++)
      if (tensors[slot]) bound.add(Graph::identifierOf((int)slot), addressOf(tensors[slot]));
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, choice.refusal);
    int64_t count = (int64_t)bound.identifiers.size();
    bool ran = pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, bound.identifiers.data(), count)
                   .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, bound.addresses.data(), count)
                   .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
                   .finalize() &&
               choice.refusal.passes(cudnnSetStream(library.handle, work.stream)) &&
               choice.refusal.passes(cudnnBackendExecute(library.handle, e.plan.raw(), pack.raw()));
    e.captured |= captureOn(device) != nullptr;
    e.state = ran ? Engine::PROVEN : Engine::FAILED;
    if (!ran) checkAlive(device); /* or no engine will do, and CUDA has the cause */
    return ran;
  }

  const Job &job;
  const THDevice device = job.tensors[0]->device;
  Library &library;
  Choice &choice;
  std::vector<Engine> &engines;
  int64_t leastLacking = INT64_MAX; /* of the workspaces for which there was no room */
};

std::string keyOf(const Job &job) {
  std::string key = job.name;
  auto append = [&](auto *values, size_t count) {
    key.append((const char *)values, count * sizeof *values);
  };
  const unsigned settings[] = {job.flags, isTimed(job), THC_switch(THC_CUDNN_DETERMINISTIC),
                               THC_switch(THC_CUDNN_FASTEST)};
  append(settings, std::size(settings));
  append(job.details.data(), job.details.size());
  for (const THTensor *x : job.tensors) {
    key += (char)(x ? x->dim : -1);
    if (x) append(&x->dtype, 1), append(x->size, x->dim), append(x->stride, x->dim);
  }
  return key;
}

/* A plan may own its kernels, so it has to outlast the work that is queued. */
bool sweep(Library &library, THDevice device) {
  if (library.choices.size() < library.kept + MOST_CHOICES || captureOn(device)) return true;
  if (!THC_synchronize(device) || !activate(device)) return false;
  for (auto at = library.choices.begin(); at != library.choices.end();)
    at = at->second.use_count() > 1 ? std::next(at) : library.choices.erase(at);
  library.kept = library.choices.size();
  return true;
}

const std::shared_ptr<Choice> &choiceFor(Library &library, const Job &job) {
  std::shared_ptr<Choice> &known = library.choices[keyOf(job)];
  if (known) return known;
  auto choice = std::make_shared<Choice>();
  job.describe(choice->graph);
  if (choice->graph.finalize(library.handle))
    choice->rankings = job.flags & Job::ONLY_FAST ? 1 : std::size(RANKINGS);
  return known = choice;
}

} // namespace

int cudnnVersion() { return (int)cudnnGetVersion(); }

bool prepareCudnn(THDevice device) { return libraryFor(device); }

bool tryJob(const Job &job, Refusal *refusal) try {
  THDevice device = job.tensors[0]->device;
  Library *library = !TH_failed() && activate(device) ? libraryFor(device) : nullptr;
  if (!library) return true;
  if (!sweep(*library, device)) return true;
  const std::shared_ptr<Choice> &choice = choiceFor(*library, job);
  Chooser chooser(job, *library, *choice);
  if (THCapture *capture = captureOn(device))
    keepWith(capture, choice);
  else if (!choice->timed && isTimed(job) && chooser.exists(0))
    chooser.sortByTime();
  if (chooser.run() || TH_failed()) return true;
  *refusal = choice->refusal;
  return false;
} catch (const std::bad_alloc &) {
  TH_setError(TH_OUT_OF_MEMORY, "not enough memory for cuDNN's plans");
  return true;
}

} // namespace thc
