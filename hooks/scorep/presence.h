/* Finds out which neighbours in the merge tree have loaded the substrate, without sending a message.
 *
 * Score-P runs on where a rank has not loaded us, and its transfers can neither time out nor be cancelled. A message
 * to such a rank, or from it, would block the job. We assume that all ranks share the experiment directory, and give
 * each edge of the tree a file there.
 *
 * The steps:
 * 1. announce_presence(): both ends of an edge write a mark into its file, and keep the file open.
 * 2. The caller passes a barrier.
 * 3. is_present(): the two ends talk only if the file has both marks.
 * 4. withdraw_presence() deletes the files.
 *
 * Because of the barrier, both ends see the same, however late either is, and whenever the file is deleted: either
 * they hold one file with both marks, or two files with one each. */
#ifndef SIGCLUST_PRESENCE_H
#define SIGCLUST_PRESENCE_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_EDGES = 32 };

typedef struct {
    uint32_t partner;
    int file;
} Edge;

typedef struct {
    bool is_announced;
    uint32_t rank;
    int directory; /* stays open, so that the files are found again if the directory is renamed */
    int error;     /* the errno, if it is not announced */
    uint32_t edge_count;
    Edge edges[MAX_EDGES]; /* those that this rank could mark */
} Presence;

Presence announce_presence(const char *directory, uint32_t rank, uint32_t size);
/* Tells whether a neighbour takes part in the merge. A rank that could not announce itself sees nobody. */
bool is_present(const Presence *presence, uint32_t partner);
void withdraw_presence(const Presence *presence);

#endif
