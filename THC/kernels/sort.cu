/* Sorting, top-k and the position of an extreme. Elements become keys that order as integers, and
 * positions break ties, so one sorter serves every type and is stable. Blocks sort stretches in
 * shared memory, which are then merged in pairs. Only as many of each are kept as are wanted. */
#include "kernels/reduction.cuh"

namespace thc {
namespace {

constexpr int TILE = 2 * BLOCK;

struct Item {
  uint64_t key;
  int64_t position;

  /* Pads a stretch, and comes after every element. */
  static __host__ __device__ Item last() { return {UINT64_MAX, INT64_MAX}; }

  INLINE bool operator<(const Item &other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

/* Reads elements of any type as items. */
struct Keys {
  Untyped x;
  uint64_t flip; /* all ones for a descending order */

  /* NaN is the largest, and the two zeros are equal. */
  template <typename Value>
  static INLINE int64_t keyOf(Value element) {
    if constexpr (std::is_integral_v<Value>) {
      return element;
    } else {
      double value = element;
      int64_t bits;
      memcpy(&bits, &value, sizeof bits);
      return value != value ? INT64_MAX : bits < 0 ? -(bits & INT64_MAX) : bits;
    }
  }

  INLINE int64_t signedKey(int64_t at) const {
#define TH_DTYPE(ID, Name, element, ...) \
  if (x.dtype == TH_##ID) return keyOf(x.source<ElementOf<TH_##ID, element>>()[at]);
#include "TH/dtypes.def"
    return 0;
  }

  INLINE Item operator()(int64_t at, int64_t position) const {
    return {(uint64_t)signedKey(at) ^ UINT64_C(1) << 63 ^ flip, position};
  }
};

/* Sorted stretches: `count` for each slice, of `length` items each. */
struct Stretches {
  Item *items;
  int64_t count, length;

  Stretches merged(Item *into, int64_t wanted) const {
    return {into, TH_ceilDiv(count, 2), TH_min(2 * length, wanted)};
  }
};

/* A bitonic network on each stretch of `width` items in a tile. A thread has a pair a step. */
INLINE void sortTile(Item *tile, int width) {
  for (int size = 2; size <= width; size *= 2)
    for (int distance = size / 2; distance > 0; distance /= 2) {
      int t = threadIdx.x, low = 2 * t - (t & (distance - 1));
      int high = distance == size / 2 ? low ^ (size - 1) : low + distance;
      Item a = tile[low], b = tile[high];
      if (b < a) tile[low] = b, tile[high] = a;
      __syncthreads();
    }
}

/* Each stretch covers `width` elements, a power of two. */
__global__ void __launch_bounds__(BLOCK)
    sortStretches(Stretches out, int width, Keys keys, Loop<2> slices, int64_t length,
                  int64_t step) {
  __shared__ Item tile[TILE];
  int64_t stretches = slices.count * out.count, perTile = TILE / width;
  for (int64_t first = blockIdx.x * perTile; first < stretches; first += gridDim.x * perTile) {
    for (int i = threadIdx.x; i < TILE; i += BLOCK) {
      int64_t stretch = first + i / width, position = stretch % out.count * width + i % width;
      tile[i] = stretch < stretches && position < length
                    ? keys(slices[stretch / out.count].at[1] + position * step, position)
                    : Item::last();
    }
    __syncthreads();
    sortTile(tile, width);
    for (int i = threadIdx.x; i < TILE; i += BLOCK)
      if (first + i / width < stretches && i % width < out.length)
        out.items[(first + i / width) * out.length + i % width] = tile[i];
  }
}

/* An item's rank is its own plus the number that precede it in the other stretch of its pair. Ties,
 * which only padding has, go to the first stretch. */
void mergePairs(const Work &work, int64_t slices, Stretches out, Stretches in) {
  forEach(work, slices * out.count * 2 * in.length, [=] __device__(int64_t i) {
    int64_t own = i % in.length, second = i / in.length % 2, pair = i / in.length / 2;
    const Item *both = in.items + (pair / out.count * in.count + pair % out.count * 2) * in.length;
    bool alone = pair % out.count * 2 + 1 == in.count;
    Item item = alone && second ? Item::last() : both[second * in.length + own];
    int64_t low = alone ? second * in.length : 0, high = alone ? low : in.length;
    while (low < high) {
      int64_t middle = (low + high) / 2;
      Item other = both[(1 - second) * in.length + middle];
      if (second ? !(item < other) : other < item)
        low = middle + 1;
      else
        high = middle;
    }
    if (own + low < out.length) out.items[pair * out.length + own + low] = item;
  });
}

/* Leaves one stretch for each slice, in the order of `slices`, whose second operand is x. */
Stretches sortSlices(Work &work, Keys keys, const Loop<2> &slices, int64_t length, int64_t step,
                     int64_t wanted) {
  int width = (int)TH_min(TILE, powerOfTwoFrom(length));
  Stretches sorted = {nullptr, TH_ceilDiv(length, width), TH_min(width, wanted)};
  int64_t room = sorted.count * sorted.length;
  for (Stretches s = sorted; s.count > 1; room = TH_max(room, s.count * s.length))
    s = s.merged(nullptr, wanted);
  sorted.items = work.array<Item>(slices.count * room);
  Item *spare = sorted.count > 1 ? work.array<Item>(slices.count * room) : nullptr;
  unsigned grid = gridFor(work, TH_ceilDiv(slices.count * sorted.count * width, TILE));
  launch(work, sortStretches, grid, BLOCK, sorted, width, keys, slices, length, step);
  while (sorted.count > 1) {
    Stretches merged = sorted.merged(spare, wanted);
    mergePairs(work, slices.count, merged, sorted);
    spare = sorted.items;
    sorted = merged;
  }
  return sorted;
}

/* Writes an item to the results. Keys do not tell the zeros or the NaNs apart, so it reads x. */
struct Results {
  char *values;
  int64_t *indices;
  const char *x;
  int64_t step; /* of x, along a slice */
  int size;

  INLINE void write(int64_t valueAt, int64_t indexAt, int64_t sliceAt, int64_t position) const {
    indices[indexAt] = position + TH_INDEX_BASE;
    int64_t at = sliceAt + position * step;
    switch (size) {
      case 1: values[valueAt] = x[at]; break;
      case 2: ((uint16_t *)values)[valueAt] = ((const uint16_t *)x)[at]; break;
      case 4: ((uint32_t *)values)[valueAt] = ((const uint32_t *)x)[at]; break;
      case 8: ((uint64_t *)values)[valueAt] = ((const uint64_t *)x)[at]; break;
    }
  }
};

struct Earlier {
  INLINE Item operator()(Item a, Item b) const { return b < a ? b : a; }
};

void findFirst(Work &work, const THTensor *values, const THTensor *indices, const THTensor *x,
               int dim, Keys keys, Results results) {
  THTensor positions = indexAlong(x->shape, dim);
  auto read = [=] __device__(const Run<4> &run) {
    Pack<Item> items;
    FOR_RUN (j) items[j] = keys(elementOf(run, j).at[0], elementOf(run, j).at[1]);
    return items;
  };
  auto finish = [=] __device__(const Run<4> &place, Item best) {
    results.write(place.at[2], place.at[3], place.at[0], best.position);
  };
  reduceWith<0>(work, reductionOf(values->shape, {x, &positions, values, indices}), Item::last(),
                read, Everywhere<PickedBy<Earlier>>(), Earlier(), finish);
}

void findSeveral(Work &work, const THTensor *values, const THTensor *indices, const THTensor *x,
                 int dim, Keys keys, Results results) {
  THTensor starts = heads(*x, dim), numbers = contiguousLayout(starts.shape);
  THTensor ranks = indexAlong(values->shape, dim);
  Loop<2> slices = elementsOf(starts.shape, {&numbers, &starts});
  Stretches sorted = sortSlices(work, keys, slices, x->size[dim], results.step, values->size[dim]);
  forEach(work, elementsOf(values->shape, {values, indices, &starts, &numbers, &ranks}),
          [=] __device__(const Run<5> &e) {
            Item item = sorted.items[e.at[3] * sorted.length + e.at[4]];
            results.write(e.at[0], e.at[1], e.at[2], item.position);
          });
}

} // namespace

bool sort(const THTensor *values, const THTensor *indices, const THTensor *x, int dim,
          bool descending) {
  Work work(x->device);
  Keys keys = {Untyped::of(x), descending ? UINT64_MAX : 0};
  Results results = {dataOf<char>(values), dataOf<int64_t>(indices), dataOf<char>(x),
                     x->stride[dim], TH_dtypeSize(x->dtype)};
  (values->size[dim] == 1 ? findFirst : findSeveral)(work, values, indices, x, dim, keys, results);
  return work.finish();
}

} // namespace thc
