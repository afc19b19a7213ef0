/* Signatures, random names and base 64, by libsodium. */
#include <sodium.h>

#include "module.h"

static const unsigned char *checkBytes(lua_State *L, int index, size_t *length) {
  return (const unsigned char *)luaL_checklstring(L, index, length);
}

static int pushHex(lua_State *L, const unsigned char *bytes, size_t length) {
  char *hex = lua_newuserdata(L, 2 * length + 1);
  lua_pushstring(L, sodium_bin2hex(hex, 2 * length + 1, bytes, length));
  return 1;
}

/* sign(key, text...): the HMAC-SHA256 of the texts end to end, in hexadecimal. */
static int sign(lua_State *L) {
  crypto_auth_hmacsha256_state state;
  unsigned char digest[crypto_auth_hmacsha256_BYTES];
  size_t length;
  const unsigned char *bytes = checkBytes(L, 1, &length);
  crypto_auth_hmacsha256_init(&state, bytes, length);
  for (int i = 2; i <= lua_gettop(L); i++) {
    bytes = checkBytes(L, i, &length);
    crypto_auth_hmacsha256_update(&state, bytes, length);
  }
  crypto_auth_hmacsha256_final(&state, digest);
  return pushHex(L, digest, sizeof digest);
}

/* same(a, b): compares in a time that does not tell where they differ. */
static int same(lua_State *L) {
  size_t length, otherLength;
  const unsigned char *a = checkBytes(L, 1, &length), *b = checkBytes(L, 2, &otherLength);
  lua_pushboolean(L, length == otherLength && sodium_memcmp(a, b, length) == 0);
  return 1;
}

/* newName(): one that nothing else has. It leaves the program's generators alone. */
static int newName(lua_State *L) {
  unsigned char bytes[16];
  randombytes_buf(bytes, sizeof bytes);
  return pushHex(L, bytes, sizeof bytes);
}

/* base64(bytes) */
static int base64(lua_State *L) {
  size_t length;
  const unsigned char *bytes = checkBytes(L, 1, &length);
  size_t room = sodium_base64_encoded_len(length, sodium_base64_VARIANT_ORIGINAL);
  char *text = lua_newuserdata(L, room);
  lua_pushstring(L, sodium_bin2base64(text, room, bytes, length, sodium_base64_VARIANT_ORIGINAL));
  return 1;
}

const luaL_Reg digestFunctions[] = {
    {"sign", sign}, {"same", same}, {"newName", newName}, {"base64", base64}, {NULL, NULL}};
