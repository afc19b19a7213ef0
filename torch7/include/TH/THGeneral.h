/* Errors, and the macros that build the names of each type's functions. */
#ifndef TH7_GENERAL_H
#define TH7_GENERAL_H

/* Rocks count on these being included. */
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __cplusplus
#define TH_EXTERNC extern "C"
#else
#define TH_EXTERNC extern
#endif
#ifndef TH_API
#define TH_API TH_EXTERNC
#endif

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#define TH_INDEX_BASE 1
#define THMin(a, b) ((a) < (b) ? (a) : (b))
#define THMax(a, b) ((a) > (b) ? (a) : (b))

#define TH_PASTE(a, b, c, d) a##b##c##d
#define TH_CONCAT_2(a, b) TH_PASTE(a, b, , )
#define TH_CONCAT_3(a, b, c) TH_PASTE(a, b, c, )
#define TH_CONCAT_4(a, b, c, d) TH_PASTE(a, b, c, d)

#define TH_QUOTE(a, b, c, d) #a #b #c #d
#define TH_CONCAT_STRING_2(a, b) TH_QUOTE(a, b, , )
#define TH_CONCAT_STRING_3(a, b, c) TH_QUOTE(a, b, c, )
#define TH_CONCAT_STRING_4(a, b, c, d) TH_QUOTE(a, b, c, d)

/* Each raises a Lua error, and takes a format as printf does. */
TH_API void THError(const char *format, ...) __attribute__((noreturn));
TH_API void THArgCheck(int holds, int argument, const char *format, ...);

#define THAssertMsg(holds, ...) ((holds) ? (void)0 : THError(__VA_ARGS__))
#define THAssert(holds) THAssertMsg(holds, "%s:%d: %s does not hold", __FILE__, __LINE__, #holds)

#endif
