/* Compiles a kernel through the C interface, and prints its assembly.
 *
 *     cc examples/compile.c -I crates/wavesmith/include -L target/release -lwavesmith -o compile
 *     LD_LIBRARY_PATH=target/release ./compile
 */

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "wavesmith.h"

static const char KERNEL[] = "define amdgpu_kernel void @answer(ptr addrspace(1) %out) {\n"
                             "  store i32 42, ptr addrspace(1) %out\n"
                             "  ret void\n"
                             "}\n";

int main(void) {
    wavesmith_result *result =
        wavesmith_compile((const uint8_t *)KERNEL, strlen(KERNEL), "--mcpu=gfx1100 --filetype=asm");
    size_t length;
    const uint8_t *bytes = wavesmith_result_bytes(result, &length);
    int failed = bytes == NULL;
    if (failed) {
        fprintf(stderr, "%s\n", wavesmith_result_message(result));
    } else {
        fwrite(bytes, 1, length, stdout);
    }
    wavesmith_result_free(result);
    return failed;
}
