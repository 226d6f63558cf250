/* The C interface of wavesmith, a compiler back end for AMD GPUs. Link with -lwavesmith. */

#ifndef WAVESMITH_H
#define WAVESMITH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a compilation gave: bytes, a message, or both. */
typedef struct wavesmith_result wavesmith_result;

/* Compiles LLVM IR, as text or bitcode. `options` holds the flags of `wavesmith compile`, such as
 * "--mcpu=gfx1100 --jobs=1", or is NULL. It never returns NULL, and any number of threads may call
 * it. Every call compiles: there is no cache. */
wavesmith_result *wavesmith_compile(const uint8_t *ir, size_t length, const char *options);

/* The output, or NULL if the compilation failed. It lives as long as `result`. */
const uint8_t *wavesmith_result_bytes(const wavesmith_result *result, size_t *length);

/* The error, or what --time-passes and --print-after wrote, as UTF-8; "" if there is neither. It
 * lives as long as `result`. */
const char *wavesmith_result_message(const wavesmith_result *result);

/* Frees a result. NULL is allowed. */
void wavesmith_result_free(wavesmith_result *result);

#ifdef __cplusplus
}
#endif

#endif
