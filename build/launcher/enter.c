#define _GNU_SOURCE
#include "enter.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Variables meant for the host's loader, C library, Python and OpenSSL, whose files do not fit ours. */
static const char *const FOREIGN[] = {
    "LD_", "GLIBC_TUNABLES=", "GCONV_PATH=", "LOCPATH=", "NLSPATH=", "PYTHON", "__PYVENV", "OPENSSL_",
};

char *text(const char *format, ...) {
    char *result;
    va_list values;
    va_start(values, format);
    if (vasprintf(&result, format, values) < 0) abort();
    va_end(values);
    return result;
}

int is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value;
}

static int is_foreign(const char *entry) {
    for (size_t i = 0; i < sizeof FOREIGN / sizeof *FOREIGN; i++)
        if (!strncmp(entry, FOREIGN[i], strlen(FOREIGN[i]))) return 1;
    return 0;
}

static void prepare_environment(const char *root) {
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (!is_foreign(*entry)) *kept++ = *entry;
    *kept = NULL;
    /* No locale is loaded from the host; `-X utf8` sets the encoding. */
    setenv("LC_ALL", "C", 1);
    /* Empty means no file. The default path is that of the machine that compiled OpenSSL. */
    setenv("OPENSSL_CONF", "", 1);
    if (!is_set("SSL_CERT_FILE") && !is_set("SSL_CERT_DIR"))
        setenv("SSL_CERT_FILE", text("%s/%s", root, CERTIFICATES), 1);
}

void enter(const char *root, int application, int argc, char **argv) {
    char *const start[] = {
        text("%s/libexec/relay", root), /* glibc's loader, under the name that `ps` should show */
        "--inhibit-cache",
        "--library-path", "$ORIGIN/../lib",
        "--argv0", text("%s/bin/python", root), /* becomes sys.executable */
        text("%s/libexec/python", root),
        "-I", "-B", "-X", "utf8",
    };
    size_t count = sizeof start / sizeof *start;
    char **command = calloc(count + argc + 2, sizeof *command);
    if (!command) return;
    memcpy(command, start, sizeof start);
    if (application) command[count++] = text("%s/relay.pyz", root);
    for (int i = 1; i < argc; i++) command[count++] = argv[i];
    prepare_environment(root);
    execv(command[0], command);
}
