/* The transforms of Winograd's F(4, 3), which correlates 6 values with 3 taps in 6 products, not
 * 12:
 *
 *   results = A' ((G taps) * (B' values))
 *
 * They evaluate polynomials at 0, +-5/8, +-3/2 and infinity. In float those points err by 5e-6,
 * where the usual 0, +-1, +-2 err by 2e-5. Each function does one dimension.
 *
 * With 2 taps the third is zero, and so is the last point, whose products are then left out. No
 * other point reads the sixth value. */
#pragma once

#include "cpu/typed/vector.h"

enum { PATCH = 4, SIDE = 6 }; /* results, and values or points */

#define NEAR ((real)0.625)
#define FAR ((real)1.5)
#define NEAR2 (NEAR * NEAR)
#define FAR2 (FAR * FAR)

/* The denominators of Lagrange's polynomials for the points. */
#define AT_ZERO (1 / (NEAR2 * FAR2))
#define AT_NEAR (1 / (2 * NEAR2 * (NEAR2 - FAR2)))
#define AT_FAR (1 / (2 * FAR2 * (FAR2 - NEAR2)))

typedef void Transform(Vector *to, const Vector *from);

/* B': 6 values to 6 points. */
SPECIALISED void fromValues(Vector *to, const Vector *from) {
  Vector evenNear = from[4] - FAR2 * from[2], oddNear = from[3] - FAR2 * from[1];
  Vector evenFar = from[4] - NEAR2 * from[2], oddFar = from[3] - NEAR2 * from[1];
  to[0] = evenNear - NEAR2 * (from[2] - FAR2 * from[0]);
  to[1] = evenNear + NEAR * oddNear;
  to[2] = evenNear - NEAR * oddNear;
  to[3] = evenFar + FAR * oddFar;
  to[4] = evenFar - FAR * oddFar;
  to[5] = from[5] - FAR2 * from[3] - NEAR2 * oddNear;
}

/* G: 3 taps to 6 points. Its denominators are left to A', where they cost nothing. */
SPECIALISED void fromTaps(Vector *to, const Vector *from) {
  Vector evenNear = from[0] + NEAR2 * from[2], evenFar = from[0] + FAR2 * from[2];
  to[0] = from[0];
  to[1] = evenNear + NEAR * from[1];
  to[2] = evenNear - NEAR * from[1];
  to[3] = evenFar + FAR * from[1];
  to[4] = evenFar - FAR * from[1];
  to[5] = from[2];
}

/* A': 6 points to 4 results. */
SPECIALISED void toResults(Vector *to, const Vector *from) {
  Vector evenNear = from[1] + from[2], oddNear = from[1] - from[2];
  Vector evenFar = from[3] + from[4], oddFar = from[3] - from[4];
  to[0] = AT_ZERO * from[0] + AT_NEAR * evenNear + AT_FAR * evenFar;
  to[1] = AT_NEAR * NEAR * oddNear + AT_FAR * FAR * oddFar;
  to[2] = AT_NEAR * NEAR2 * evenNear + AT_FAR * FAR2 * evenFar;
  to[3] = from[5] + AT_NEAR * NEAR * NEAR2 * oddNear + AT_FAR * FAR * FAR2 * oddFar;
}

/* The gradients take the adjoints, with the denominators in the last step. */

/* A: the gradients of 4 results to 6 points. */
SPECIALISED void fromResults(Vector *to, const Vector *from) {
  Vector evenNear = from[0] + NEAR2 * from[2], oddNear = from[1] + NEAR2 * from[3];
  Vector evenFar = from[0] + FAR2 * from[2], oddFar = from[1] + FAR2 * from[3];
  to[0] = from[0];
  to[1] = evenNear + NEAR * oddNear;
  to[2] = evenNear - NEAR * oddNear;
  to[3] = evenFar + FAR * oddFar;
  to[4] = evenFar - FAR * oddFar;
  to[5] = from[3];
}

/* G': 6 points to the gradients of 3 taps. */
SPECIALISED void toTaps(Vector *to, const Vector *from) {
  Vector evenNear = AT_NEAR * (from[1] + from[2]), evenFar = AT_FAR * (from[3] + from[4]);
  to[0] = AT_ZERO * from[0] + evenNear + evenFar;
  to[1] = AT_NEAR * NEAR * (from[1] - from[2]) + AT_FAR * FAR * (from[3] - from[4]);
  to[2] = from[5] + NEAR2 * evenNear + FAR2 * evenFar;
}

/* B: 6 points to what they add to the gradients of 6 values. */
SPECIALISED void toValues(Vector *to, const Vector *from) {
  Vector zero = AT_ZERO * from[0];
  Vector evenNear = AT_NEAR * (from[1] + from[2]), oddNear = AT_NEAR * NEAR * (from[1] - from[2]);
  Vector evenFar = AT_FAR * (from[3] + from[4]), oddFar = AT_FAR * FAR * (from[3] - from[4]);
  to[0] = from[0];
  to[1] = NEAR2 * FAR2 * from[5] - FAR2 * oddNear - NEAR2 * oddFar;
  to[2] = -(NEAR2 + FAR2) * zero - FAR2 * evenNear - NEAR2 * evenFar;
  to[3] = oddNear + oddFar - (NEAR2 + FAR2) * from[5];
  to[4] = zero + evenNear + evenFar;
  to[5] = from[5];
}
