/* Loads libTHCodecs, which lies beside libTH. */
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#include "image/codec.h"

static const THExtraCodecs *load(void) {
  /* The loader has the folder as an absolute path, which holds after a change of directory. */
  char folder[PATH_MAX], path[PATH_MAX + sizeof "/libTHCodecs.so"];
  void *self = dlopen("libTH.so", RTLD_LAZY | RTLD_NOLOAD);
  if (!self || dlinfo(self, RTLD_DI_ORIGIN, folder) != 0) return NULL;
  snprintf(path, sizeof path, "%s/libTHCodecs.so", folder);
  void *library = dlopen(path, RTLD_NOW);
  return library ? dlsym(library, "THExtra_codecs") : NULL;
}

const THExtraCodecs *THCodec_extras(void) {
  static const THExtraCodecs *_Atomic loaded; /* threads that race for it get the same */
  if (!loaded) loaded = load();
  if (!loaded) TH_setError(TH_INVALID, "cannot load the reader of this picture: %s", dlerror());
  return loaded;
}
