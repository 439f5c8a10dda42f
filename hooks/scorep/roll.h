/* Tells which neighbours in the tree take part in the merge, without a message.
 *
 * Score-P runs on where a rank has not loaded us, and its transfers can neither time out nor be cancelled. A message
 * to such a rank, or from it, would block the job. So each edge of the tree has a file in the experiment directory.
 * Both ends sign it and keep it open, and they talk only if it has both signatures.
 *
 * A barrier must lie between all signing and all looking. Then both ends see the same, however late either is, and
 * whenever the file is deleted: either they hold one file with both signatures, or two files with one each. */
#ifndef SIGCLUST_ROLL_H
#define SIGCLUST_ROLL_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_EDGES = 32 };

typedef struct {
    uint32_t partner;
    int file;
} Edge;

typedef struct {
    bool is_signed;
    uint32_t rank;
    int directory; /* stays open, so that the files are found again if the directory is renamed */
    int error;     /* why it is not signed */
    uint32_t edge_count;
    Edge edges[MAX_EDGES]; /* those that this rank could sign */
} Roll;

Roll sign_roll(const char *directory, uint32_t rank, uint32_t size);
/* A rank that could not sign sees nobody. */
bool is_on_roll(const Roll *roll, uint32_t partner);
void leave_roll(const Roll *roll);

#endif
