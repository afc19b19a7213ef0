/* Foretells the job's next collective from its latest ones, which a training loop repeats. Calls
 * are known by their hashes. The forecast depends on nothing else, so the ranks share it for free.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void THD_noteCall(int64_t hash);
void THD_forgetCalls(void);

/* Whether this is the call that is expected next. If so, it has been noted before. */
bool THD_isForecast(int64_t hash);
