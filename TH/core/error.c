#include "core/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_BYTES = 1024, TEXT_BYTES = 384, TEXT_COUNT = 8 };

static _Thread_local THStatus waiting;
static _Thread_local char message[MESSAGE_BYTES];

/* Every op asks for the status, and in a shared library reading a thread's variable is a call. */
static int threadsWithErrors;

THStatus TH_status(void) {
  return __atomic_load_n(&threadsWithErrors, __ATOMIC_RELAXED) ? waiting : TH_OK;
}

const char *TH_takeError(void) {
  if (waiting != TH_OK) __atomic_fetch_sub(&threadsWithErrors, 1, __ATOMIC_RELAXED);
  waiting = TH_OK;
  return message;
}

void TH_setError(THStatus status, const char *format, ...) {
  if (waiting != TH_OK) return;
  waiting = status;
  __atomic_fetch_add(&threadsWithErrors, 1, __ATOMIC_RELAXED);
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
}

void TH_blame(const char *name) {
  char cause[MESSAGE_BYTES];
  THStatus status = waiting;
  memcpy(cause, TH_takeError(), sizeof cause);
  TH_setError(status, "%s: %s", name, cause);
}

void *TH_calloc(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) TH_setError(TH_OUT_OF_MEMORY, "not enough memory for %zu bytes", count * size);
  return memory;
}

char *TH_copyText(const char *text) {
  char *copy = TH_calloc(strlen(text) + 1, 1);
  return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

bool TH_makeRoom(void *items, size_t size, int count, int *room) {
  if (count < *room) return true;
  void *list;
  memcpy(&list, items, sizeof list);
  if (count > INT32_MAX / 4 || !(list = realloc(list, (2 * count + 8) * size))) {
    TH_setError(TH_OUT_OF_MEMORY, "not enough memory for a list of %d items", count);
    return false;
  }
  memcpy(items, &list, sizeof list);
  *room = 2 * count + 8;
  return true;
}

static char *nextText(void) {
  static _Thread_local char texts[TEXT_COUNT][TEXT_BYTES];
  static _Thread_local unsigned turn;
  return texts[turn++ % TEXT_COUNT];
}

const char *TH_describeShape(const THShape *shape) {
  if (shape->dim == 0) return "scalar";
  char *text = nextText();
  for (int d = 0, used = 0; d < shape->dim; d++)
    used += snprintf(text + used, TEXT_BYTES - used, "%s%" PRId64, d ? "x" : "", shape->size[d]);
  return text;
}

const char *TH_describe(const THTensor *x) {
  const char *shape = TH_describeShape(&x->shape), *type = TH_typeName(x->dtype, x->device);
  char *text = nextText();
  if (x->dim == 1 && x->size[0] == 0)
    snprintf(text, TEXT_BYTES, "an empty %sTensor", type);
  else
    snprintf(text, TEXT_BYTES, "a %s%s %sTensor", x->dim == 1 ? "size " : "", shape, type);
  return text;
}

const char *TH_describeType(const THTensor *x) {
  char *text = nextText();
  int used = snprintf(text, TEXT_BYTES, "a torch.%sTensor", TH_typeName(x->dtype, x->device));
  if (x->device != TH_CPU) snprintf(text + used, TEXT_BYTES - used, " on device %d", x->device);
  return text;
}
