/* Foretells a group's next collective from its latest ones, which a training loop repeats. Calls
 * are known by their hashes. The forecast depends on nothing else, so the ranks share it for free.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { THD_LONGEST_PERIOD = 1024 };

/* It starts as zeros. Index i is for the period i + 1. */
typedef struct THDForecast {
  int count, best;
  int64_t hashes[THD_LONGEST_PERIOD]; /* the latest first */
  int64_t kept[THD_LONGEST_PERIOD];   /* how many calls in a row have had the period */
} THDForecast;

void THD_noteCall(THDForecast *past, int64_t hash);
void THD_forgetCalls(THDForecast *past);

/* Whether this is the call that is expected next. If so, it has been noted before. */
bool THD_isForecast(const THDForecast *past, int64_t hash);
