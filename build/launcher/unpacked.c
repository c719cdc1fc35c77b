/* An entry to a tree that is already unpacked.
 *
 * With ROOT defined it is the image's /relay. Without, it is the tree's own bin/python, so that
 * sys.executable starts workers under the bundled loader.
 */
#define _GNU_SOURCE
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "enter.h"

int main(int argc, char **argv) {
#ifdef ROOT
    enter(ROOT, 1, argc, argv);
#else
    /* /proc may not be mounted. */
    char *self = realpath((const char *)getauxval(AT_EXECFN), NULL);
    if (self) enter(dirname(dirname(self)), 0, argc, argv);
#endif
    perror("relay: cannot start Python");
    return 126;
}
