/* Turning indices into vectors, which lie along one more dimension. Indices count from 1. */
#pragma once

#include "TH/tensor.h"

/* The rows of `weight` that a LongTensor or an IntTensor names. The row `padding`, unless that is
 * 0, gets no gradient. If `byFrequency`, each row's is divided by how often it is named. */
TH_API THTensor *TH_embedding(THScope *s, THTensor *weight, THTensor *indices, int64_t padding,
                              bool byFrequency);

/* The same with a sparse gradient: see sparse.h. */
TH_API THTensor *TH_sparseEmbedding(THScope *s, THTensor *weight, THTensor *indices,
                                    int64_t padding, bool byFrequency);

typedef int32_t THBagMode;
enum { TH_BAG_SUM, TH_BAG_MEAN, TH_BAG_MAX };

typedef struct THBagging {
  THBagMode mode;
  int64_t padding; /* a row that counts for nothing, or 0 */
  bool byFrequency, sparse;
  bool hasLastOffset; /* which says where the last bag has ended */
} THBagging;

/* A row for each bag of indices, which is zeros for an empty one. The bags are the rows of a
 * matrix, or else the stretches of a vector that begin at `offsets`. Only sums may have `factors`,
 * one for each index. */
TH_API THTensor *TH_embeddingBag(THScope *s, THTensor *weight, THTensor *indices,
                                 TH_OPTIONAL THTensor *offsets, TH_OPTIONAL THTensor *factors,
                                 const THBagging *how);

/* The factors that `padding` and `byFrequency` put on the gradient: a column, one an index. */
TH_API THTensor *TH_embeddingShares(THScope *s, THTensor *weight, THTensor *indices,
                                    int64_t padding, bool byFrequency);

/* Scales down, in place and unseen by the tape, the named rows whose p-norm is above `limit`. */
TH_API bool TH_renormRows(THScope *s, THTensor *weight, THTensor *indices, double p, double limit);

/* A LongTensor of zeros with a 1 at each index. If `classes` is -1, the largest index is read. */
TH_API THTensor *TH_oneHot(THScope *s, THTensor *indices, int64_t classes);
