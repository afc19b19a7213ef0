/* The generators. A draw's numbers are a function of a seed, of the count of earlier draws and of
 * each element's position (kernels/random.cu), so the host only has to count. */
#include "core/generator.h"

#include "runtime/runtime.h"

namespace thc {
namespace {

thread_local THCGenerator generators[TH_MAX_DEVICES];
thread_local bool seeded[TH_MAX_DEVICES];

int64_t nextLong(THGenerator *generator) {
  uint64_t high = TH_nextWord(generator);
  return (int64_t)(high << 32 | TH_nextWord(generator));
}

} // namespace

THCGenerator advanceGenerator(THDevice device, int64_t draws) {
  if (!seeded[device]) THC_manualSeed(device, TH_initialSeed(nullptr));
  THCGenerator before = generators[device];
  generators[device].draws += draws;
  return before;
}

Ticket drawTicket(THDevice device, THGenerator *generator) {
  THCapture *capture = captureOn(device);
  if (generator == TH_readyGenerator(nullptr))
    return capture ? drawTicket(capture) : Ticket{advanceGenerator(device, 1), nullptr};
  if (!checkNotCapturing(device, "draw from a given generator")) return {};
  return {{nextLong(generator), 0}, nullptr};
}

} // namespace thc

using namespace thc;

bool THC_manualSeed(THDevice device, int64_t seed) {
  THCGenerator state = {seed, 0};
  return THC_setGenerator(device, &state);
}

bool THC_generator(THDevice device, THCGenerator *state) {
  if (!checkDevice(device)) return false;
  *state = advanceGenerator(device, 0);
  return true;
}

bool THC_setGenerator(THDevice device, const THCGenerator *state) {
  if (!checkDevice(device)) return false;
  if (state->draws < 0)
    return THC_fail("invalid generator state: it has made %" PRId64 " draws", state->draws);
  generators[device] = *state;
  seeded[device] = true;
  return true;
}
