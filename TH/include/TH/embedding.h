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

/* The factors that those two options put on the gradient: a column with one for each index. */
TH_API THTensor *TH_embeddingShares(THScope *s, THTensor *weight, THTensor *indices,
                                    int64_t padding, bool byFrequency);

/* Scales down, in place and unseen by the tape, the named rows whose p-norm is above `limit`. */
TH_API bool TH_renormRows(THScope *s, THTensor *weight, THTensor *indices, double p, double limit);

/* A LongTensor of zeros with a 1 at each index. If `classes` is -1, the largest index is read. */
TH_API THTensor *TH_oneHot(THScope *s, THTensor *indices, int64_t classes);
