/* What the kernel of grid sampling shares with its lowered form. */
#pragma once

/* The slope at 1 of the cubic filter. */
#define TH_CUBIC_SLOPE (-0.75)

/* The weight of each of a cubic's four taps, as the coefficients of t^3, t^2, t and 1, where t is
 * how far the point lies past the second. */
static const double TH_CUBIC_TAPS[4][4] = {
    {TH_CUBIC_SLOPE, -2 * TH_CUBIC_SLOPE, TH_CUBIC_SLOPE, 0},
    {TH_CUBIC_SLOPE + 2, -TH_CUBIC_SLOPE - 3, 0, 1},
    {-TH_CUBIC_SLOPE - 2, 2 * TH_CUBIC_SLOPE + 3, -TH_CUBIC_SLOPE, 0},
    {-TH_CUBIC_SLOPE, TH_CUBIC_SLOPE, 0, 0}};

/* No tap of a point that lies this many cells outside reaches inside. */
enum { TH_GRID_REACH = 3 };
