/* The tree that the executable carries. `root` is the folder that holds its copy. */

/* Whether the copy has every file, at its size and unchanged since it was written. */
int is_whole(int root);

/* Writes the files that are missing or changed. Returns -1 with errno set on failure. */
int unpack(int root);
