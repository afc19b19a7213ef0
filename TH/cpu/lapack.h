/* The LAPACK routines behind TH/linalg.h. Only the CPU has them, so they are not in the back-end
 * table.
 *
 * Their tensors are all float or all double, not empty, of fitting sizes that an int can hold, and
 * dense in column-major order. As in LAPACK, `a` and `b` are overwritten with results. */
#pragma once

#include "TH/tensor.h"

bool THLapack_gesv(const THTensor *b, const THTensor *a);
bool THLapack_trtrs(const THTensor *b, const THTensor *triangle, bool upper, bool transpose,
                    bool unit);

/* b has as many rows as a has rows or columns, whichever are more. */
bool THLapack_gels(const THTensor *b, const THTensor *a);

/* These two clear the other triangle. */
bool THLapack_potrf(const THTensor *a, bool upper);
bool THLapack_pstrf(const THTensor *a, const THTensor *pivots, bool upper);

bool THLapack_syev(const THTensor *a, const THTensor *values, bool withVectors, bool upper);

/* `values` has a column of real parts and one of imaginary parts. `vectors` may be NULL. */
bool THLapack_geev(const THTensor *a, const THTensor *values, const THTensor *vectors);

bool THLapack_gesvd(const THTensor *a, const THTensor *u, const THTensor *values,
                    const THTensor *vTransposed, bool all);

bool THLapack_geqrf(const THTensor *a, const THTensor *tau);
bool THLapack_orgqr(const THTensor *a, const THTensor *tau);

/* The reflectors are written to, and restored. */
bool THLapack_ormqr(const THTensor *b, const THTensor *reflectors, const THTensor *tau, bool left,
                    bool transpose);
