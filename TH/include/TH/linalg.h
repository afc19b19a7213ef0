/* Solvers and factorisations under LAPACK's names, for float and double matrices on the CPU.
 *
 * Matrix results are column-major unless stated. Further results go where the last arguments
 * point, and are NULL on failure. A vector b counts as one column. */
#pragma once

#include "TH/tensor.h"

/* TH_assign, but a result that has to change its shape becomes column-major, as in Torch7. */
TH_API bool TH_assignColumns(THScope *s, THTensor *result, THTensor *value);

/* ---- With derivatives ---- */

/* The x for which a x = b, and a's LU factors, which have no derivative. */
TH_API THTensor *TH_gesv(THScope *s, THTensor *b, THTensor *a, THTensor **lu);

TH_API THTensor *TH_inverse(THScope *s, THTensor *a);

/* The x for which a x = b, or a' x = b if `transpose`. One triangle of a is read, and its diagonal
 * is taken for ones if `unit`. */
TH_API THTensor *TH_trtrs(THScope *s, THTensor *b, THTensor *a, bool upper, bool transpose,
                          bool unit);

/* The Cholesky factor: a = u' u, or a = l l'. Only that triangle of a is read, but the gradient is
 * the symmetric one, as in PyTorch. */
TH_API THTensor *TH_potrf(THScope *s, THTensor *a, bool upper);

/* The x for which a x = b, and the inverse of a, given a's Cholesky factor. */
TH_API THTensor *TH_potrs(THScope *s, THTensor *b, THTensor *factor, bool upper);
TH_API THTensor *TH_potri(THScope *s, THTensor *factor, bool upper);

/* The x that brings a x closest to b, the shortest if there are many, and a's QR or LQ factors. */
TH_API THTensor *TH_gels(THScope *s, THTensor *b, THTensor *a, THTensor **factors);

/* The eigenvalues of a symmetric matrix in ascending order, from one triangle of it. The second
 * result holds the eigenvectors if `withVectors`, and is otherwise of no use. The gradient is the
 * symmetric one, as in PyTorch. */
TH_API THTensor *TH_symeig(THScope *s, THTensor *a, bool withVectors, bool upper,
                           THTensor **vectors);

/* The u of a = u diag(values) v', with v row-major. Both are square if `all`, and otherwise have a
 * column for each value. Gradients of further columns are ignored. */
TH_API THTensor *TH_svd(THScope *s, THTensor *a, bool all, THTensor **values, THTensor **v);

/* The q of the thin factorisation a = q r, with r row-major. */
TH_API THTensor *TH_qr(THScope *s, THTensor *a, THTensor **r);

/* ---- Without derivatives ---- */

/* The Cholesky factor of a with its rows and columns in the order of `pivots`, which are ints. */
TH_API THTensor *TH_pstrf(THScope *s, THTensor *a, bool upper, THTensor **pivots);

/* The eigenvalues as the rows (real, imaginary) of a row-major matrix, and the right eigenvectors,
 * which are empty unless `withVectors`. */
TH_API THTensor *TH_eig(THScope *s, THTensor *a, bool withVectors, THTensor **vectors);

/* QR with q as Householder reflectors and their factors; q from those; and q c, or c q unless
 * `left`, with q transposed if `transpose`. */
TH_API THTensor *TH_geqrf(THScope *s, THTensor *a, THTensor **tau);
TH_API THTensor *TH_orgqr(THScope *s, THTensor *reflectors, THTensor *tau);
TH_API THTensor *TH_ormqr(THScope *s, THTensor *reflectors, THTensor *tau, THTensor *c, bool left,
                          bool transpose);
