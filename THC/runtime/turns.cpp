#include <condition_variable>
#include <mutex>

#include "runtime/runtime.h"

namespace thc {
namespace {

/* They outlive threads that run on at exit. */
auto &lock = *new std::mutex;
auto &ended = *new std::condition_variable;

/* How many threads are at each activity on each device. */
int threads[2][TH_PINNED + 1];

bool isUnderWay(Activity activity, THDevice device) {
  for (THDevice other = 0; other <= TH_PINNED; other++)
    if (threads[(int)activity][other] > 0 &&
        (other == device || other == TH_PINNED || device == TH_PINNED))
      return true;
  return false;
}

} // namespace

void begin(Activity activity, THDevice device) {
  Activity rival = activity == Activity::CAPTURING ? Activity::WAITING : Activity::CAPTURING;
  std::unique_lock<std::mutex> guard(lock);
  ended.wait(guard, [&] { return !isUnderWay(rival, device); });
  threads[(int)activity][device]++;
}

void end(Activity activity, THDevice device) {
  std::lock_guard<std::mutex> guard(lock);
  if (--threads[(int)activity][device] == 0) ended.notify_all();
}

} // namespace thc
