/* Finding datasets and groups. The latest datasets stay open, with the chunks that they have
 * inflated, since programs read many small parts of a few. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/server.h"

enum { MOST_OPEN = 32, CHUNK_CACHE_SLOTS = 4099 };

static const hsize_t LARGEST_SIZE = 1ULL << 53; /* that Lua counts exactly */

static Dataset datasets[MOST_OPEN];

static void closeDataset(Dataset *dataset) {
  if (dataset->id > 0) H5Dclose(dataset->id);
  if (dataset->element.type > 0) H5Tclose(dataset->element.type);
  free(dataset->path);
  *dataset = (Dataset){0};
}

void closeDatasets(void) {
  for (int i = 0; i < MOST_OPEN; i++) closeDataset(&datasets[i]);
}

/* This comes before any question about the size, for which libhdf5 may open the other files. */
static bool liesInThisFile(hid_t creation) {
  if (H5Pget_layout(creation) == H5D_VIRTUAL)
    return refuse("a virtual dataset takes its elements from other files, and is not read");
  return H5Pget_external_count(creation) == 0 ||
         refuse("a dataset with external storage lies in other files, and is not read");
}

static bool hasFilters(hid_t creation) {
  for (int i = 0; i < H5Pget_nfilters(creation); i++) {
    char name[64] = "";
    H5Z_filter_t filter = H5Pget_filter2(creation, i, NULL, NULL, NULL, sizeof name, name, NULL);
    if (H5Zfilter_avail(filter) <= 0)
      return refuse("libhdf5 has no plugin for its compression, '%s' (filter %d)", name, filter);
  }
  return true;
}

static bool readSize(Dataset *dataset) {
  hsize_t size[H5S_MAX_RANK], most[H5S_MAX_RANK] = {0};
  hid_t space = temporary(H5Dget_space(dataset->id));
  int rank = dataset->rank = H5Sget_simple_extent_ndims(space);
  if (rank > TH_MAX_DIMS)
    return refuse("it has %d dimensions, and a tensor has at most %d", rank, TH_MAX_DIMS);
  if (rank < 0 || H5Sget_simple_extent_dims(space, size, most) < 0) return failTo("read the size");
  dataset->isNull = H5Sget_simple_extent_type(space) == H5S_NULL;
  dataset->mostRows = most[0];
  for (int d = 0; d < rank; d++) {
    if (size[d] > most[d] || size[d] >= LARGEST_SIZE)
      return refuse("the file is damaged: the dataset is larger than it may be");
    dataset->size[d] = (int64_t)size[d];
  }
  return true;
}

static bool readChunk(Dataset *dataset, hid_t creation) {
  hsize_t chunk[H5S_MAX_RANK];
  bool isSound = H5Pget_chunk(creation, H5S_MAX_RANK, chunk) == dataset->rank;
  for (int d = 0; isSound && d < dataset->rank; d++)
    isSound = (dataset->chunk[d] = (int64_t)chunk[d]) > 0;
  return isSound || refuse("the file is damaged: the chunks do not fit the dataset");
}

/* libhdf5 would read on into whatever follows. A dataset that was never written has no bytes. */
static bool holdsItsElements(const Dataset *dataset, hid_t stored) {
  double held = (double)H5Dget_storage_size(dataset->id), needed = (double)H5Tget_size(stored);
  for (int d = 0; d < dataset->rank; d++) needed *= (double)dataset->size[d];
  return held == 0 || (needed <= held && held <= (double)fileSize) ||
         refuse("the file is damaged: the dataset's size does not match its data");
}

/* A larger cache would slow the reading of plain chunks, which are then read whole. */
static bool enlargeCache(Dataset *dataset) {
  hid_t access = temporary(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(access, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES, H5D_CHUNK_CACHE_W0_DEFAULT);
  H5Dclose(dataset->id);
  dataset->id = H5Dopen2(file, dataset->path, access);
  return dataset->id >= 0 || failTo("open the dataset");
}

static bool inspect(Dataset *dataset) {
  dataset->id = H5Dopen2(file, dataset->path, H5P_DEFAULT);
  hid_t creation = dataset->id < 0 ? -1 : temporary(H5Dget_create_plist(dataset->id));
  if (creation < 0) return failTo("open the dataset");
  if (!liesInThisFile(creation) || !hasFilters(creation) || !readSize(dataset)) return false;
  hid_t stored = temporary(H5Dget_type(dataset->id));
  if (!chooseElement(stored, &dataset->element)) return false;
  dataset->isChunked = H5Pget_layout(creation) == H5D_CHUNKED;
  if (!dataset->isChunked) return holdsItsElements(dataset, stored);
  return readChunk(dataset, creation) && (H5Pget_nfilters(creation) == 0 || enlargeCache(dataset));
}

static Dataset *findOpen(const char *path) {
  for (int i = 0; i < MOST_OPEN; i++)
    if (datasets[i].path && strcmp(datasets[i].path, path) == 0) return &datasets[i];
  return NULL;
}

Dataset *openDataset(const char *path) {
  static int oldest;
  Dataset *dataset = findOpen(path);
  if (dataset) return !dataset->isChunked || readSize(dataset) ? dataset : NULL; /* It can grow. */
  dataset = &datasets[oldest];
  oldest = (oldest + 1) % MOST_OPEN;
  closeDataset(dataset);
  dataset->path = strdup(path);
  if (dataset->path ? inspect(dataset) : refuse("not enough memory")) return dataset;
  closeDataset(dataset);
  return NULL;
}

static bool describeDataset(const char *path) {
  const Dataset *dataset = openDataset(path);
  if (!dataset) return false;
  answerText("dataset %s%s", dataset->element.name, dataset->isNull ? " 0" : "");
  for (int d = 0; d < dataset->rank; d++) answerText(" %" PRId64, dataset->size[d]);
  return true;
}

/* Its identity is the same by whichever link it is reached. */
static bool describeGroup(hid_t group) {
  uint64_t identity;
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t facts;
  if (H5Oget_info3(group, &facts, H5O_INFO_BASIC) < 0) return failTo("open the group");
  memcpy(&identity, &facts.token, sizeof identity);
#else
  H5O_info_t facts;
  if (H5Oget_info2(group, &facts, H5O_INFO_BASIC) < 0) return failTo("open the group");
  identity = facts.addr;
#endif
  answerText("group %" PRIu64, identity);
  return true;
}

bool describe(const Request *request) {
  if (findOpen(request->name)) return describeDataset(request->name);
  hid_t object = H5Oopen(file, request->name, H5P_DEFAULT);
  if (object < 0 && !wasNotFound()) return failTo("open it");
  H5I_type_t kind = object < 0 ? H5I_BADID : H5Iget_type(object);
  if (kind == H5I_GROUP) return describeGroup(temporary(object));
  if (object >= 0) H5Oclose(object);
  if (kind == H5I_DATASET) return describeDataset(request->name);
  answerText(object < 0 ? "none" : "type");
  return true;
}

/* Each name takes some of the file, which bounds a list that a damaged group would never end. */
static herr_t answerName(hid_t group, const char *name, const H5L_info_t *link, void *bytesLeft) {
  (void)group, (void)link;
  int64_t bytes = (int64_t)strlen(name) + 1;
  if ((*(int64_t *)bytesLeft -= bytes) < 0 || bytes == 1 || strchr(name, '/')) return -1;
  answer(name, bytes);
  return 0;
}

bool list(const Request *request) {
  int64_t bytesLeft = fileSize;
  return H5Literate_by_name(file, request->name, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, answerName,
                            &bytesLeft, H5P_DEFAULT) >= 0 ||
         failTo("list the group");
}
