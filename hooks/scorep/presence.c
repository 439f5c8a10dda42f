#include "presence.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* The two marks lie in different pages, since a network file system may write whole pages. */
enum { MARK = 's', CHILD_OFFSET = 1 << 16 };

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

static off_t offset_of(uint32_t writer, uint32_t partner)
{
    return writer > partner ? CHILD_OFFSET : 0;
}

static void mark_edge(Presence *presence, uint32_t partner)
{
    Name name = name_of(presence->rank, partner);
    const char mark = MARK;
    int file = openat(presence->directory, name.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) {
        presence->error = errno;
    } else if (pwrite(file, &mark, 1, offset_of(presence->rank, partner)) != 1) {
        presence->error = errno;
        unlinkat(presence->directory, name.text, 0);
        close(file);
    } else {
        close(dup(file)); /* closing is what makes NFS pass the mark on */
        presence->edges[presence->edge_count++] = (Edge){partner, file};
    }
}

Presence announce_presence(const char *directory, uint32_t rank, uint32_t size)
{
    Presence presence = {.rank = rank, .directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (presence.directory < 0)
        return (Presence){.error = errno};
    /* The edges of merge.c: to the children, and with the lowest set bit to the parent. */
    for (uint32_t bit = 1; bit < size; bit <<= 1) {
        if ((rank ^ bit) < size)
            mark_edge(&presence, rank ^ bit);
        if (rank & bit)
            break;
    }
    presence.is_announced = presence.edge_count || !presence.error;
    if (!presence.is_announced)
        close(presence.directory);
    return presence;
}

/* Reads the edge's file. If that fails we answer yes, since the other rank has most likely left its mark, and waits. */
static bool has_both_marks(const Presence *presence, Edge edge)
{
    /* Opening is what makes NFS drop its cache. This path leads to the file even if it has lost its name. */
    char path[32];
    char own = 0;
    char other = 0;
    snprintf(path, sizeof path, "/proc/self/fd/%d", edge.file);
    int reopened = open(path, O_RDONLY | O_CLOEXEC);
    if (reopened >= 0)
        close(reopened);
    bool failed = pread(edge.file, &own, 1, offset_of(presence->rank, edge.partner)) < 0
                  || pread(edge.file, &other, 1, offset_of(edge.partner, presence->rank)) < 0;
    return failed || (own == MARK && other == MARK);
}

bool is_present(const Presence *presence, uint32_t partner)
{
    for (uint32_t i = 0; i < presence->edge_count; i++)
        if (presence->edges[i].partner == partner)
            return has_both_marks(presence, presence->edges[i]);
    return false;
}

void withdraw_presence(const Presence *presence)
{
    if (!presence->is_announced)
        return;
    for (uint32_t i = 0; i < presence->edge_count; i++) {
        close(presence->edges[i].file);
        unlinkat(presence->directory, name_of(presence->rank, presence->edges[i].partner).text, 0);
    }
    close(presence->directory);
}
