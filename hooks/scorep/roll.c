#include "roll.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* The two signatures lie in different pages, since a network file system may write whole pages. */
enum { SIGNATURE = 's', CHILD_OFFSET = 1 << 16 };

typedef struct {
    char text[32];
} Name;

/* An edge is named after its child, which is the higher rank. */
static Name name_of(uint32_t rank, uint32_t partner)
{
    Name name;
    snprintf(name.text, sizeof name.text, ".sigclust-rank-%" PRIu32, rank > partner ? rank : partner);
    return name;
}

static off_t offset_of(uint32_t signer, uint32_t partner)
{
    return signer > partner ? CHILD_OFFSET : 0;
}

static void sign_edge(Roll *roll, uint32_t partner)
{
    Name name = name_of(roll->rank, partner);
    const char signature = SIGNATURE;
    int file = openat(roll->directory, name.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) {
        roll->error = errno;
    } else if (pwrite(file, &signature, 1, offset_of(roll->rank, partner)) != 1) {
        roll->error = errno;
        unlinkat(roll->directory, name.text, 0);
        close(file);
    } else {
        close(dup(file)); /* closing is what makes NFS pass the signature on */
        roll->edges[roll->edge_count++] = (Edge){partner, file};
    }
}

Roll sign_roll(const char *directory, uint32_t rank, uint32_t size)
{
    Roll roll = {.rank = rank, .directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (roll.directory < 0)
        return (Roll){.error = errno};
    /* The edges of merge.c: to the children, and with the lowest set bit to the parent. */
    for (uint32_t bit = 1; bit < size; bit <<= 1) {
        if ((rank ^ bit) < size)
            sign_edge(&roll, rank ^ bit);
        if (rank & bit)
            break;
    }
    roll.is_signed = roll.edge_count || !roll.error;
    if (!roll.is_signed)
        close(roll.directory);
    return roll;
}

/* A failed look is no absence: the other rank has most likely signed, and waits. */
static bool has_both_signatures(const Roll *roll, Edge edge)
{
    /* Opening is what makes NFS drop its cache. This path leads to the file even if it has lost its name. */
    char path[32], own = 0, other = 0;
    snprintf(path, sizeof path, "/proc/self/fd/%d", edge.file);
    int reopened = open(path, O_RDONLY | O_CLOEXEC);
    if (reopened >= 0)
        close(reopened);
    bool failed = pread(edge.file, &own, 1, offset_of(roll->rank, edge.partner)) < 0
                  || pread(edge.file, &other, 1, offset_of(edge.partner, roll->rank)) < 0;
    return failed || (own == SIGNATURE && other == SIGNATURE);
}

bool is_on_roll(const Roll *roll, uint32_t partner)
{
    for (uint32_t i = 0; i < roll->edge_count; i++)
        if (roll->edges[i].partner == partner)
            return has_both_signatures(roll, roll->edges[i]);
    return false;
}

void leave_roll(const Roll *roll)
{
    if (!roll->is_signed)
        return;
    for (uint32_t i = 0; i < roll->edge_count; i++) {
        close(roll->edges[i].file);
        unlinkat(roll->directory, name_of(roll->rank, roll->edges[i].partner).text, 0);
    }
    close(roll->directory);
}
