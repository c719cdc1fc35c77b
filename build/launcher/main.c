/* The executable: finds a private folder, makes sure that the payload is unpacked in it, and enters it.
 *
 * PLACE/searxng-relay-UID/ holds one copy for each build, named by BUILD. An exclusive lock on that
 * folder covers checking, unpacking and removing. A shared lock on a copy, held for as long as the relay
 * runs, keeps other builds and systemd-tmpfiles from removing it.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "enter.h"
#include "payload.h"

#define FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* Functions that can refuse return the reason, or NULL. */
static char *failure(const char *path) { return text("%s: %s", path, strerror(errno)); }

/* Whoever can rename a folder on the way can put their own code in place of ours. */
static char *check_ancestors(const char *real) {
    struct stat top, folder;
    if (stat("/", &top)) return failure("/");
    for (char *path = text("%s", real);; path = dirname(path)) {
        if (lstat(path, &folder)) return failure(path);
        /* In a user namespace, root's folders show another number. */
        if (folder.st_uid != geteuid() && folder.st_uid != 0 && folder.st_uid != top.st_uid)
            return text("%s belongs to another user", path);
        if (!S_ISDIR(folder.st_mode)) return text("%s is not a folder", path);
        if (folder.st_mode & (S_IWGRP | S_IWOTH) && !(folder.st_mode & S_ISVTX))
            return text("%s can be written by other users and is not sticky", path);
        if (!strcmp(path, "/")) return NULL;
    }
}

/* Resolves links once, so that only the checked path is used. Creates up to `depth` missing folders. */
static char *resolve(const char *place, int depth, char **real) {
    if (!(*real = realpath(place, NULL))) {
        if (errno != ENOENT || !depth) return failure(place);
        char *problem = resolve(dirname(text("%s", place)), depth - 1, real);
        if (problem) return problem;
        if ((mkdir(place, 0700) && errno != EEXIST) || !(*real = realpath(place, NULL))) return failure(place);
    }
    return check_ancestors(*real);
}

static char *open_private(const char *path, int *folder) {
    struct stat status;
    if (mkdir(path, 0700) && errno != EEXIST) return failure(path);
    if (lstat(path, &status)) return failure(path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
        return text("%s is not a folder of this user's alone (mode 700)", path);
    return (*folder = open(path, FOLDER)) < 0 ? failure(path) : NULL;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    remove(path);
    return 0;
}

static void remove_if_idle(const char *copy) {
    int folder = open(copy, FOLDER);
    if (folder < 0) return;
    if (!flock(folder, LOCK_EX | LOCK_NB)) nftw(copy, remove_one, 32, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    close(folder);
}

/* Spares the one started last, so that going back to it, or using two by turns, stays quick. */
static void remove_other_builds(const char *home) {
    DIR *listing = opendir(home);
    if (!listing) return;
    char *spared = NULL;
    time_t latest = 0;
    for (struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        char *copy = text("%s/%s", home, name);
        struct stat status;
        int is_build = strlen(name) == strlen(BUILD) && strspn(name, "0123456789abcdef") == strlen(BUILD);
        if (!is_build || !strcmp(name, BUILD) || lstat(copy, &status)) continue;
        if (spared && status.st_mtime <= latest) {
            remove_if_idle(copy);
        } else {
            if (spared) remove_if_idle(spared);
            spared = copy;
            latest = status.st_mtime;
        }
    }
    closedir(listing);
}

static char *prepare_copy(const char *home, const char *copy) {
    int root;
    char *problem = open_private(copy, &root);
    if (problem) return problem;
    flock(root, LOCK_SH);
    if (!is_whole(root)) {
        remove_other_builds(home);
        if (unpack(root)) {
            problem = errno == EBADMSG ? "this executable is damaged; copy it again" : failure(copy);
            close(root);
            remove_if_idle(copy);
            return problem;
        }
    }
    futimens(root, NULL);
    /* Unlike the original, the duplicate survives exec. */
    fcntl(root, F_DUPFD, 10);
    close(root);
    return NULL;
}

static char *prepare(const char *place, int depth, char **copy) {
    char *real, *problem = resolve(place, depth, &real);
    if (problem) return problem;
    if (strchr(real, '$')) return text("%s has a $, which the loader would expand", real);
    struct statvfs mount;
    if (!statvfs(real, &mount) && mount.f_flag & ST_NOEXEC) return text("%s is mounted noexec", real);
    char *home = text("%s/searxng-relay-%u", real, geteuid());
    int lock;
    if ((problem = open_private(home, &lock))) return problem;
    *copy = text("%s/%s", home, BUILD);
    problem = flock(lock, LOCK_EX) ? failure(home) : prepare_copy(home, *copy);
    close(lock);
    return problem;
}

/* Returns only if the place will not do, with a line that says why. */
static char *run_from(const char *place, int depth, int argc, char **argv) {
    mode_t mask = umask(077);
    char *copy, *problem = prepare(place, depth, &copy);
    umask(mask);
    if (!problem) {
        enter(copy, 1, argc, argv);
        problem = text("cannot run programs in %s", failure(copy));
    }
    return text("  %s\n", problem);
}

int main(int argc, char **argv) {
    static const struct {
        const char *variable, *below;
        int depth;
    } DEFAULTS[] = {{"XDG_CACHE_HOME", "", 1}, {"HOME", "/.cache", 1}, {"TMPDIR", "", 0}};
    char *problems = "";
    if (is_set("RELAY_UNPACK_DIR")) {
        problems = run_from(getenv("RELAY_UNPACK_DIR"), 8, argc, argv);
    } else {
        for (size_t i = 0; i < sizeof DEFAULTS / sizeof *DEFAULTS; i++) {
            const char *value = getenv(DEFAULTS[i].variable);
            if (!value || *value != '/') continue;
            char *place = text("%s%s", value, DEFAULTS[i].below);
            problems = text("%s%s", problems, run_from(place, DEFAULTS[i].depth, argc, argv));
        }
        problems = text("%s%s", problems, run_from("/tmp", 0, argc, argv));
    }
    fprintf(stderr,
            "relay: cannot unpack itself:\n%sSet RELAY_UNPACK_DIR to a folder that only this user can write, "
            "that has %d MB free and allows programs to run.\n",
            problems, UNPACKED_MB);
    return 126;
}
