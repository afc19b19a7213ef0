/* Making groups and datasets, and appending rows. What cannot be finished is taken back. */
#include <inttypes.h>

#include "server/server.h"

enum { INDEX_BYTES_PER_CHUNK = 256 };

typedef struct Source {
  hid_t type, transfer;
  bool wasRefused; /* for a value, which is no fault of the file's */
} Source;

static hid_t withParents(void) {
  hid_t creation = temporary(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(creation, true);
  return creation;
}

bool makeGroup(const Request *request) {
  if (!beginChange(0)) return false;
  hid_t group = H5Gcreate2(file, request->name, withParents(), H5P_DEFAULT, H5P_DEFAULT);
  return temporary(group) >= 0 ? endChange() : failTo("make the group");
}

static bool writeBand(const Band *band, void *context) {
  const Source *source = context;
  return receivePayload(band->elements, band->bytes) &&
         (transferBand(band, source->type, source->transfer, true) || failTo("write"));
}

static bool writeBox(const Dataset *dataset, const Box *box, Source *source) {
  return forEachBand(dataset, box, (int64_t)H5Tget_size(source->type), writeBand, source);
}

/* The most that a box can add to the file. */
static double roomFor(const Dataset *dataset, const Box *box) {
  if (!dataset->isChunked) return countElements(box) * (double)dataset->element.bytes;
  return countChunks(dataset, box) * (chunkBytes(dataset) + INDEX_BYTES_PER_CHUNK);
}

/* A chunked dataset can grow along its first dimension. */
static hid_t create(const Request *request, const Dataset *plan) {
  hsize_t size[TH_MAX_DIMS], most[TH_MAX_DIMS], chunk[TH_MAX_DIMS];
  for (int d = 0; d < plan->rank; d++) size[d] = most[d] = plan->size[d], chunk[d] = plan->chunk[d];
  hid_t creation = temporary(H5Pcreate(H5P_DATASET_CREATE));
  if (plan->isChunked) most[0] = H5S_UNLIMITED;
  if (plan->isChunked && H5Pset_chunk(creation, plan->rank, chunk) < 0) return -1;
  if (request->deflate > 0 && H5Pset_deflate(creation, request->deflate) < 0) return -1;
  hid_t space = temporary(H5Screate_simple(plan->rank, size, most));
  return temporary(H5Dcreate2(file, request->name, plan->element.type, space, withParents(),
                              creation, H5P_DEFAULT));
}

bool writeDataset(const Request *request) {
  const Box *box = &request->box;
  Source source = {typeOfTensor(request->dtype), H5P_DEFAULT};
  Dataset dataset = {.element = {.type = source.type, .bytes = (int64_t)H5Tget_size(source.type)},
                     .rank = (int)box->rank,
                     .isChunked = request->chunk[0] > 0};
  for (int d = 0; d < box->rank; d++)
    dataset.size[d] = box->size[d], dataset.chunk[d] = request->chunk[d];
  if (!beginChange(roomFor(&dataset, box))) return false;
  dataset.id = create(request, &dataset);
  if (dataset.id < 0) return failTo("make the dataset");
  if (writeBox(&dataset, box, &source)) return endChange();
  H5Ldelete(file, request->name, H5P_DEFAULT);
  return spoil();
}

/* libhdf5 would clip it. */
static H5T_conv_ret_t refuseValue(H5T_conv_except_t kind, hid_t from, hid_t to, void *value,
                                  void *converted, void *source) {
  (void)kind, (void)from, (void)to, (void)value, (void)converted;
  ((Source *)source)->wasRefused = true;
  refuse("the dataset's integers cannot hold a value of the tensor");
  return H5T_CONV_ABORT;
}

static bool canAppend(const Dataset *dataset, const Box *box) {
  if (dataset->element.class != H5T_INTEGER && dataset->element.class != H5T_FLOAT)
    return refuse("only a dataset of plain numbers can be appended to");
  if (!dataset->isChunked) return refuse("it cannot grow, as it was written without setChunked");
  return (hsize_t)dataset->size[0] + box->size[0] <= dataset->mostRows ||
         refuse("it cannot grow beyond %" PRIu64 " rows", (uint64_t)dataset->mostRows);
}

static bool setRows(const Dataset *dataset, int64_t rows) {
  hsize_t size[TH_MAX_DIMS];
  for (int d = 0; d < dataset->rank; d++) size[d] = d == 0 ? rows : dataset->size[d];
  return H5Dset_extent(dataset->id, size) >= 0 || failTo("extend the dataset");
}

bool appendRows(const Request *request) {
  Box box = request->box;
  const Dataset *dataset = openDataset(request->name);
  if (!dataset || !canAppend(dataset, &box)) return false;
  box.start[0] = dataset->size[0];
  /* The first change opens the file anew. */
  if (!beginChange(roomFor(dataset, &box)) || !(dataset = openDataset(request->name))) return false;
  int64_t rows = box.start[0] = dataset->size[0];

  Source source = {typeOfTensor(request->dtype), temporary(H5Pcreate(H5P_DATASET_XFER))};
  if (dataset->element.class == H5T_INTEGER)
    H5Pset_type_conv_cb(source.transfer, refuseValue, &source);
  if (setRows(dataset, rows + box.size[0]) && writeBox(dataset, &box, &source)) return endChange();
  bool isAsBefore = setRows(dataset, rows) && endChange();
  return isAsBefore && source.wasRefused ? false : spoil();
}
