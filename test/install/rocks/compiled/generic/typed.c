#ifndef TH_GENERIC_FILE
#define TH_GENERIC_FILE "generic/typed.c"
#else

/* A layer: output = input weight' + 1, with the weight and the output in fields. */
static int typed(forward)(lua_State *L) {
  THTensor *input = luaT_checkudata(L, 2, TENSOR);
  THTensor *weight = luaT_getfieldcheckudata(L, 1, "weight", TENSOR);
  THTensor *output = luaT_getfieldcheckudata(L, 1, "output", TENSOR);
  THArgCheck(input->nDimension == 2, 2, "a matrix has %d dimensions", 2);
  THTensor *turned = THTensor_(newTranspose)(weight, 0, 1);
  THTensor_(resize2d)(output, input->size[0], weight->size[0]);
  THTensor_(fill)(output, 1);
  THTensor_(addmm)(output, 1, output, 1, input, turned);
  THTensor_(free)(turned);
  return 1;
}

/* a * b in a tensor that Lua is given before it has a size. */
static int typed(product)(lua_State *L) {
  THTensor *a = luaT_checkudata(L, 1, TENSOR), *b = luaT_checkudata(L, 2, TENSOR);
  THTensor *r = THTensor_(new)();
  luaT_pushudata(L, r, TENSOR);
  THTensor_(resizeAs)(r, a);
  TH_TENSOR_APPLY3(real, r, real, a, real, b, *r_data = *a_data * *b_data;)
  return 1;
}

/* Running sums along a dimension. */
static int typed(scan)(lua_State *L) {
  THTensor *x = luaT_checkudata(L, 1, TENSOR), *r = THTensor_(newClone)(x);
  int dim = luaL_checkint(L, 2) - 1;
  luaT_pushudata(L, r, TENSOR);
  TH_TENSOR_DIM_APPLY2(
      real, r, real, x, dim, for (long i = 1; i < x_size; i++) {
        r_data[i * r_stride] = r_data[(i - 1) * r_stride] + x_data[i * x_stride];
      })
  return 1;
}

/* The sum of each row, by a view that is moved along. */
static int typed(rowSums)(lua_State *L) {
  THTensor *x = luaT_checkudata(L, 1, TENSOR), *row = THTensor_(newSelect)(x, 0, 0);
  THTensor *sums = THTensor_(newWithSize1d)(x->size[0]);
  for (long i = 0; i < x->size[0]; i++, row->storageOffset += x->stride[0])
    THTensor_(set1d)(sums, i, THTensor_(sumall)(row));
  THTensor_(free)(row);
  luaT_pushudata(L, sums, TENSOR);
  return 1;
}

static void typed(register)(lua_State *L) {
  static const luaL_reg functions[] = {{"forward", typed(forward)},
                                       {"product", typed(product)},
                                       {"scan", typed(scan)},
                                       {"rowSums", typed(rowSums)},
                                       {NULL, NULL}};
  luaT_pushmetatable(L, TENSOR);
  luaT_registeratname(L, functions, "compiled");
  lua_pop(L, 1);
}

#endif
