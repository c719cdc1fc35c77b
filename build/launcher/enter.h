/* Starts the bundled Python under the bundled C library. */

/* Runs relay.pyz, or plain Python if `application` is 0. Returns only on failure, with errno set. */
void enter(const char *root, int application, int argc, char **argv);

/* A new string, as from printf. */
char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));

int is_set(const char *variable);
