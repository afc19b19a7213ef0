/* The calls are taken to go on with the period that they have kept for longest. */
#include "dist/forecast.h"

#include <string.h>

void THD_noteCall(THDForecast *past, int64_t hash) {
  past->best = 0;
  for (int i = 0; i < past->count; i++) {
    past->kept[i] = past->hashes[i] == hash ? past->kept[i] + 1 : 0;
    if (past->kept[i] > past->kept[past->best]) past->best = i;
  }
  if (past->count < THD_LONGEST_PERIOD) past->count++;
  memmove(past->hashes + 1, past->hashes, (past->count - 1) * sizeof hash);
  past->hashes[0] = hash;
}

void THD_forgetCalls(THDForecast *past) { memset(past, 0, sizeof *past); }

bool THD_isForecast(const THDForecast *past, int64_t hash) {
  return past->kept[past->best] > 0 && past->hashes[past->best] == hash;
}
