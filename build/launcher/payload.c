#define _GNU_SOURCE
#include "payload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "zstd.h"

/* Linked in, since without /proc a program cannot open its own file. The index is a run of entries;
 * the contents are one zstd frame of the files, in the same order. */
__asm__(".section .rodata\n"
        "index_start: .incbin \"index\"\n"
        "index_end:\n"
        "contents_start: .incbin \"contents\"\n"
        "contents_end:\n"
        ".text\n");
extern const char index_start[], index_end[], contents_start[], contents_end[];

struct __attribute__((packed)) entry {
    uint32_t size;
    uint16_t mode;
    char path[];
};

#define EACH(e)                                                                        \
    for (const struct entry *e = (const void *)index_start; (const char *)e < index_end; \
         e = (const void *)(e->path + strlen(e->path) + 1))

/* Written after the last file. A file that is newer than it has been changed since. */
static const char SEAL[] = "unpacked";
static const char PART[] = "part";

static int is_intact(int root, const struct entry *entry, const struct stat *seal) {
    struct stat file;
    if (fstatat(root, entry->path, &file, AT_SYMLINK_NOFOLLOW)) return 0;
    if (!S_ISREG(file.st_mode) || file.st_size != entry->size) return 0;
    if ((file.st_mode & entry->mode) != entry->mode) return 0;
    if (file.st_mtim.tv_sec != seal->st_mtim.tv_sec) return file.st_mtim.tv_sec < seal->st_mtim.tv_sec;
    return file.st_mtim.tv_nsec <= seal->st_mtim.tv_nsec;
}

int is_whole(int root) {
    struct stat seal;
    if (fstatat(root, SEAL, &seal, AT_SYMLINK_NOFOLLOW)) return 0;
    EACH(entry) if (!is_intact(root, entry, &seal)) return 0;
    return 1;
}

static int begin_file(int root, int mode) {
    unlinkat(root, PART, 0);
    return openat(root, PART, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

/* By renaming, so that a relay that is running from this copy never sees half a file. */
static int finish_file(int root, int file, const char *path) {
    if (close(file)) return -1;
    if (!renameat(root, PART, root, path)) return 0;
    char folder[PATH_MAX];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        memcpy(folder, path, slash - path);
        folder[slash - path] = 0;
        if (mkdirat(root, folder, 0700) && errno != EEXIST) return -1;
    }
    return renameat(root, PART, root, path);
}

/* Moves the next `size` bytes into `file`, or past them if it is -1. */
static int copy(ZSTD_DStream *stream, ZSTD_inBuffer *input, size_t size, int file) {
    static char buffer[1 << 17];
    while (size) {
        ZSTD_outBuffer output = {buffer, size < sizeof buffer ? size : sizeof buffer, 0};
        size_t result = ZSTD_decompressStream(stream, &output, input);
        if (ZSTD_isError(result)) {
            errno = ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? ENOMEM : EBADMSG;
            return -1;
        }
        size -= output.pos;
        for (size_t done = 0; file >= 0 && done < output.pos;) {
            ssize_t written = write(file, buffer + done, output.pos - done);
            if (written < 0) return -1;
            done += written;
        }
    }
    return 0;
}

static int write_files(int root, ZSTD_DStream *stream) {
    ZSTD_inBuffer input = {contents_start, contents_end - contents_start, 0};
    struct stat seal;
    int sealed = !fstatat(root, SEAL, &seal, AT_SYMLINK_NOFOLLOW);
    EACH(entry) {
        int file = -1;
        if (!(sealed && is_intact(root, entry, &seal)) && (file = begin_file(root, entry->mode)) < 0) return -1;
        if (copy(stream, &input, entry->size, file)) {
            if (file >= 0) close(file);
            return -1;
        }
        if (file >= 0 && finish_file(root, file, entry->path)) return -1;
    }
    /* The frame's checksum follows the last file. */
    if (input.pos < input.size && ZSTD_decompressStream(stream, &(ZSTD_outBuffer){0}, &input)) {
        errno = EBADMSG;
        return -1;
    }
    return 0;
}

int unpack(int root) {
    ZSTD_DStream *stream = ZSTD_createDStream();
    int failed = !stream || write_files(root, stream);
    ZSTD_freeDStream(stream);
    if (failed) return -1;
    /* No sync, which would wait for every other writer to the disk. A journalling file system shows a
     * file that a power cut caught as too short. */
    int seal = begin_file(root, 0400);
    return seal < 0 ? -1 : finish_file(root, seal, SEAL);
}
