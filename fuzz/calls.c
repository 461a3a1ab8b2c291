/* libFuzzer's way into the sessions of c-tests/faults. `make fuzz` runs it. */
#include <stdio.h>
#include <stdlib.h>

#include "faults/session.h"

/* The first byte chooses the kind of handle and the sizes, and the rest is the script. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    static transcript notes;
    if (length == 0) return 0;
    session s = {bytes + 1, length - 1, .destroys_context = 1, .kind = bytes[0] % (ANY_KIND + 1),
                 .largest_count = bytes[0] >= 250   ? 70000
                                  : bytes[0] >= 200 ? 5000
                                                    : 300};
    const char *violation = rehearse(&s, take_any_steps, &notes);
    if (!violation) violation = cellfold_context_create_cpu(3, &s.context) ? "no context" : play(&s, take_any_steps);
    if (violation) fprintf(stderr, "%s\n", violation), abort();
    return 0;
}
