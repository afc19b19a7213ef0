/* Preloaded into th, this refuses the requests for memory that libTH makes, from a chosen one on.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

static atomic_long granted = -1, refused, mostRefused;

/* Grants `count` more requests and then refuses up to `most`; a negative count ends that. Returns
 * how many have been refused since the last call. */
long starve(long count, long most) {
  granted = count;
  mostRefused = most;
  return atomic_exchange(&refused, 0);
}

static bool refuses(void *caller) {
  struct dl_find_object library;
  if (granted < 0 || refused >= mostRefused || _dl_find_object(caller, &library) != 0 ||
      !strstr(library.dlfo_link_map->l_name, "libTH.so"))
    return false;
  if (granted > 0) return granted--, false;
  refused++;
  errno = ENOMEM;
  return true;
}

#define WRAP(type, name, failure, parameters, arguments)                      \
  type name parameters {                                                      \
    static __typeof__(name) *next;                                            \
    if (!next) next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);            \
    return refuses(__builtin_return_address(0)) ? (failure) : next arguments; \
  }

/* clang-format off */
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *block, size_t size), (block, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(int, posix_memalign, ENOMEM, (void **to, size_t unit, size_t size), (to, unit, size))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t from),
     (at, size, access, flags, file, from))
/* clang-format on */
