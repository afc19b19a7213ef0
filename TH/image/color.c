/* Colour spaces. Each conversion is a function of one pixel, whose white is 1. Hue is in turns. */
#include "cpu/scratch.h"
#include "image/planes.h"

typedef struct Pixel {
  double v[3];
} Pixel;

static Pixel mix(const double matrix[3][3], Pixel p) {
  Pixel mixed;
  for (int c = 0; c < 3; c++)
    mixed.v[c] = matrix[c][0] * p.v[0] + matrix[c][1] * p.v[1] + matrix[c][2] * p.v[2];
  return mixed;
}

static Pixel rgb2yuv(Pixel rgb) {
  static const double matrix[3][3] = {
      {0.299, 0.587, 0.114}, {-0.14713, -0.28886, 0.436}, {0.615, -0.51499, -0.10001}};
  return mix(matrix, rgb);
}

static Pixel yuv2rgb(Pixel yuv) {
  static const double matrix[3][3] = {{1, 0, 1.13983}, {1, -0.39465, -0.58060}, {1, 2.03211, 0}};
  return mix(matrix, yuv);
}

static Pixel rgb2nrgb(Pixel rgb) {
  double sum = rgb.v[0] + rgb.v[1] + rgb.v[2] + 1e-6;
  return (Pixel){{rgb.v[0] / sum, rgb.v[1] / sum, rgb.v[2] / sum}};
}

/* ---- HSV and HSL, which both describe a hue and the extremes of the three channels ---- */

typedef struct Hue {
  double turns, least, most;
} Hue;

static Hue hueOf(Pixel rgb) {
  double r = rgb.v[0], g = rgb.v[1], b = rgb.v[2];
  double least = fmin(r, fmin(g, b)), most = fmax(r, fmax(g, b)), chroma = most - least;
  double sixths = chroma == 0 ? 0
                  : most == r ? (g - b) / chroma + (g < b ? 6 : 0)
                  : most == g ? (b - r) / chroma + 2
                              : (r - g) / chroma + 4;
  return (Hue){sixths / 6, least, most};
}

/* A channel is at its most within a sixth of a turn of its own hue, and its least beyond two. */
static Pixel rgbOf(Hue hue) {
  Pixel rgb;
  for (int c = 0; c < 3; c++) {
    double turns = hue.turns - c / 3.0, sixths = 6 * fabs(turns - floor(turns + 0.5));
    rgb.v[c] = hue.least + (hue.most - hue.least) * (sixths < 1 ? 1 : sixths > 2 ? 0 : 2 - sixths);
  }
  return rgb;
}

static Pixel rgb2hsv(Pixel rgb) {
  Hue hue = hueOf(rgb);
  return (Pixel){{hue.turns, hue.most == 0 ? 0 : (hue.most - hue.least) / hue.most, hue.most}};
}

static Pixel hsv2rgb(Pixel hsv) {
  return rgbOf((Hue){hsv.v[0], hsv.v[2] * (1 - hsv.v[1]), hsv.v[2]});
}

static Pixel rgb2hsl(Pixel rgb) {
  Hue hue = hueOf(rgb);
  double sum = hue.most + hue.least, chroma = hue.most - hue.least;
  return (Pixel){{hue.turns, chroma == 0 ? 0 : chroma / fmin(sum, 2 - sum), sum / 2}};
}

static Pixel hsl2rgb(Pixel hsl) {
  double lightness = hsl.v[2], reach = hsl.v[1] * fmin(lightness, 1 - lightness);
  return rgbOf((Hue){hsl.v[0], lightness - reach, lightness + reach});
}

/* ---- CIE L*a*b*, from sRGB under the illuminant D65 ---- */

static const double D65[3] = {0.950456, 1, 1.088754};
static const double EPSILON = 216.0 / 24389, KAPPA = 24389.0 / 27;

static Pixel rgb2lab(Pixel rgb) {
  static const double toXyz[3][3] = {{0.412453, 0.357580, 0.180423},
                                     {0.212671, 0.715160, 0.072169},
                                     {0.019334, 0.119193, 0.950227}};
  for (int c = 0; c < 3; c++)
    rgb.v[c] = rgb.v[c] <= 0.04045 ? rgb.v[c] / 12.92 : pow((rgb.v[c] + 0.055) / 1.055, 2.4);
  Pixel xyz = mix(toXyz, rgb);
  double f[3];
  for (int c = 0; c < 3; c++) {
    double share = xyz.v[c] / D65[c];
    f[c] = share > EPSILON ? cbrt(share) : (KAPPA * share + 16) / 116;
  }
  return (Pixel){{116 * f[1] - 16, 500 * (f[0] - f[1]), 200 * (f[1] - f[2])}};
}

static Pixel lab2rgb(Pixel lab) {
  static const double fromXyz[3][3] = {{3.2404542, -1.5371385, -0.4985314},
                                       {-0.9692660, 1.8760108, 0.0415560},
                                       {0.0556434, -0.2040259, 1.0572252}};
  double fy = (lab.v[0] + 16) / 116, f[3] = {fy + lab.v[1] / 500, fy, fy - lab.v[2] / 200};
  Pixel xyz;
  for (int c = 0; c < 3; c++) {
    double cube = f[c] * f[c] * f[c];
    xyz.v[c] = D65[c] * (cube > EPSILON ? cube : (116 * f[c] - 16) / KAPPA);
  }
  Pixel rgb = mix(fromXyz, xyz);
  for (int c = 0; c < 3; c++)
    rgb.v[c] = rgb.v[c] <= 0.0031308 ? 12.92 * rgb.v[c] : 1.055 * pow(rgb.v[c], 1 / 2.4) - 0.055;
  return rgb;
}

/* ---- Whole pictures ---- */

typedef struct Conversion {
  const char *name;
  Pixel (*convert)(Pixel);
  int channels;   /* of the result */
  bool fitsBytes; /* whether both spaces lie between 0 and 1 */
} Conversion;

static const Conversion conversions[] = {
    {"rgb2y", rgb2yuv, 1, true},    {"rgb2yuv", rgb2yuv, 3, false}, {"yuv2rgb", yuv2rgb, 3, false},
    {"rgb2hsv", rgb2hsv, 3, true},  {"hsv2rgb", hsv2rgb, 3, true},  {"rgb2hsl", rgb2hsl, 3, true},
    {"hsl2rgb", hsl2rgb, 3, true},  {"rgb2lab", rgb2lab, 3, false}, {"lab2rgb", lab2rgb, 3, false},
    {"rgb2nrgb", rgb2nrgb, 3, true}};

static const Conversion *findConversion(const char *name) {
  for (size_t i = 0; i < sizeof conversions / sizeof *conversions; i++)
    if (strcmp(conversions[i].name, name) == 0) return conversions + i;
  return TH_fail("there is no conversion %s", name);
}

static void convertRow(const Conversion *conversion, const THPlanes *from, const THPlanes *to,
                       int64_t row, double *values) {
  int64_t width = from->width;
  double white = THPlanes_white(from), *v[3] = {values, values + width, values + 2 * width};
  for (int c = 0; c < 3; c++) THPlanes_read(from, c, row, v[c]);
  for (int64_t i = 0; i < width; i++) {
    Pixel p = conversion->convert((Pixel){{v[0][i] / white, v[1][i] / white, v[2][i] / white}});
    for (int c = 0; c < 3; c++) v[c][i] = p.v[c] * white;
  }
  for (int c = 0; c < 3 && c < to->channels; c++) THPlanes_write(to, c, row, v[c]);
}

THTensor *TH_convertColors(THScope *s, const THTensor *x, const char *name) {
  THPlanes from;
  const Conversion *conversion = findConversion(name);
  if (!conversion || !THPlanes_open(&from, x)) return NULL;
  if (from.channels != 3 && from.channels != 4)
    return TH_fail("expected a picture of 3 x height x width, got %s", TH_describe(x));
  if (!TH_isFloating(x->dtype) && !(x->dtype == TH_BYTE && conversion->fitsBytes))
    return TH_fail("%s cannot hold these colours; use floats from 0 to 1", TH_describe(x));
  THPlanes to = {NULL, x->dtype, conversion->channels, from.height, from.width};
  THTensor *result = THPlanes_create(s, &to, 3);
  if (!result) return NULL;
  THScratch scratch = {0};
  double *values = THScratch_array(&scratch, 3 * from.width, sizeof(double));
  for (int64_t row = 0; values && row < from.height; row++)
    convertRow(conversion, &from, &to, row, values);
  return THScratch_free(&scratch) ? result : NULL;
}
