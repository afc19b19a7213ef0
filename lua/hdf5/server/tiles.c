/* A box crosses the socket in bands of whole rows, so that the server needs little memory. Each
 * band is moved in tiles of whole chunks, since libhdf5 takes kilobytes for each chunk of a call.
 */
#include <stdlib.h>

#include "server/server.h"

enum { BAND_BYTES = 1 << 20, CHUNKS_PER_TILE = 256 };

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

double countElements(const Box *box) {
  double count = 1;
  for (int d = 0; d < box->rank; d++) count *= (double)box->size[d];
  return count;
}

static int64_t chunksAlong(const Dataset *dataset, const Box *box, int d) {
  int64_t chunk = dataset->chunk[d], last = box->start[d] + box->size[d] - 1;
  return box->size[d] == 0 ? 0 : last / chunk - box->start[d] / chunk + 1;
}

double countChunks(const Dataset *dataset, const Box *box) {
  double count = dataset->isChunked;
  for (int d = 0; dataset->isChunked && d < box->rank; d++)
    count *= (double)chunksAlong(dataset, box, d);
  return count;
}

double chunkBytes(const Dataset *dataset) {
  double bytes = (double)dataset->element.bytes;
  for (int d = 0; dataset->isChunked && d < dataset->rank; d++) bytes *= (double)dataset->chunk[d];
  return bytes;
}

static void chooseTile(Band *band, int64_t rowBytes) {
  const Dataset *dataset = band->dataset;
  int64_t rows = rowBytes < BAND_BYTES ? BAND_BYTES / rowBytes : 1, chunksLeft = CHUNKS_PER_TILE;
  for (int d = dataset->rank - 1; d >= 0; d--) {
    if (!dataset->isChunked) {
      band->tile[d] = d == 0 ? rows : dataset->size[d];
      continue;
    }
    int64_t wanted = d == 0 ? 1 + rows / dataset->chunk[0] : chunksAlong(dataset, &band->box, d);
    int64_t chunks = wanted > 1 ? least(wanted, chunksLeft) : 1;
    band->tile[d] = chunks * dataset->chunk[d];
    chunksLeft /= chunks;
  }
}

/* How far it is from `at` to the end of its tile, or else of the box. */
static int64_t stretch(const Box *box, const int64_t *tile, int d, int64_t at) {
  return least(tile[d] - at % tile[d], box->start[d] + box->size[d] - at);
}

bool forEachBand(const Dataset *dataset, const Box *box, int64_t elementBytes, BandVisitor *visit,
                 void *context) {
  if (countElements(box) == 0) return true;
  int64_t rows = box->rank > 0 ? box->size[0] : 1, perRow = (int64_t)countElements(box) / rows;
  Band band = {dataset, *box, .tile = {1}};
  chooseTile(&band, perRow * elementBytes);
  int64_t mostBytes = least(rows, band.tile[0]) * perRow * elementBytes;
  allow((double)mostBytes);
  band.elements = malloc(mostBytes);
  bool isDone = band.elements || refuse("not enough memory");
  for (int64_t done = 0; isDone && done < rows; done += band.box.size[0]) {
    band.box.start[0] = box->start[0] + done;
    band.box.size[0] = box->rank > 0 ? stretch(box, band.tile, 0, band.box.start[0]) : 1;
    band.count = band.box.size[0] * perRow;
    band.bytes = band.count * elementBytes;
    isDone = visit(&band, context);
  }
  free(band.elements);
  return isDone;
}

/* Moves `at` to the next tile of the band, if there is one. */
static bool advance(const Band *band, hsize_t *at, const hsize_t *size) {
  for (int d = (int)band->box.rank - 1; d > 0; d--) {
    at[d] += size[d];
    if ((int64_t)at[d] < band->box.start[d] + band->box.size[d]) return true;
    at[d] = band->box.start[d];
  }
  return false;
}

bool transferBand(const Band *band, hid_t type, hid_t properties, bool writes) {
  const Box *box = &band->box;
  hsize_t at[TH_MAX_DIMS], within[TH_MAX_DIMS], size[TH_MAX_DIMS];
  for (int d = 0; d < box->rank; d++) at[d] = box->start[d], size[d] = box->size[d];
  hid_t id = band->dataset->id, inFile = H5Dget_space(id);
  hid_t inMemory = H5Screate_simple((int)box->rank, size, NULL);
  /* A thin box can touch much more than it holds. */
  double touched = countChunks(band->dataset, box);
  touched = (touched < CHUNKS_PER_TILE ? touched : CHUNKS_PER_TILE) * chunkBytes(band->dataset);
  bool isDone;
  do {
    for (int d = 0; d < box->rank; d++) {
      size[d] = stretch(box, band->tile, d, (int64_t)at[d]);
      within[d] = at[d] - box->start[d];
    }
    allow((double)band->bytes + touched);
    isDone = box->rank == 0 ||
             (H5Sselect_hyperslab(inFile, H5S_SELECT_SET, at, NULL, size, NULL) >= 0 &&
              H5Sselect_hyperslab(inMemory, H5S_SELECT_SET, within, NULL, size, NULL) >= 0);
    isDone =
        isDone && (writes ? H5Dwrite(id, type, inMemory, inFile, properties, band->elements)
                          : H5Dread(id, type, inMemory, inFile, properties, band->elements)) >= 0;
  } while (isDone && advance(band, at, size));
  H5Sclose(inMemory);
  H5Sclose(inFile);
  return isDone;
}
