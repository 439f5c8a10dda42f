/* Reads and writes parts of open files. Trace files, spans and tapes all go through these two functions, which
 * repeat a system call that was interrupted or moved fewer bytes than asked. */
#ifndef SIGCLUST_FILES_H
#define SIGCLUST_FILES_H

#include "base/base.h"

/* Reads `size` bytes. Returns false if the file ends before them. */
bool read_at(int descriptor, void *bytes, size_t size, uint64_t offset);
void write_at(int descriptor, const void *bytes, size_t size, uint64_t offset);

#endif
