/* Writes the classes as JSON, for recording/substrate/classes.py to read. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "classes.h"

enum { FORMAT = 1, LABELS_PER_LINE = 32 };

static void print_hash(FILE *file, const char *level, Hash hash)
{
    fprintf(file, ", \"%s\": \"%016" PRIx64 "%016" PRIx64 "\"", level, hash.high, hash.low);
}

static void print_class(FILE *file, const Verdict *verdict)
{
    if (verdict->fault) {
        fprintf(file, "  {\"fault\": \"%s\"}", verdict->fault == FAULT_MEMORY ? "memory" : "limit");
        return;
    }
    fprintf(file, "  {\"calls\": %" PRIu64, verdict->calls);
    print_hash(file, "sequence", verdict->sequence);
    if (!verdict->unresolved)
        print_hash(file, "pattern", verdict->pattern);
    fputs("}", file);
}

static void print_table(FILE *file, const ClassTable *table)
{
    fprintf(file, "{\"format\": %d, \"ranks\": %zu,\n \"classes\": [\n", FORMAT, table->labels.count);
    for (size_t i = 0; i < table->classes.count; i++) {
        fputs(i ? ",\n" : "", file);
        print_class(file, &table->classes.items[i]);
    }
    fputs("],\n \"labels\": [", file);
    for (size_t rank = 0; rank < table->labels.count; rank++) {
        const char *comma = rank ? "," : "";
        const char *space = rank % LABELS_PER_LINE ? " " : "\n  ";
        fprintf(file, "%s%s%" PRIu32, comma, space, table->labels.items[rank]);
    }
    fputs("]}\n", file);
}

/* Writes the file so that it appears whole or not at all. Returns 0 or an errno. */
static int write_table(const ClassTable *table, const char *directory)
{
    char path[PATH_MAX], draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s/" CLASSES_FILE ".new", directory) >= (int)sizeof draft)
        return ENAMETOOLONG;
    snprintf(path, sizeof path, "%s/" CLASSES_FILE, directory);
    FILE *file = fopen(draft, "w");
    if (!file)
        return errno;
    print_table(file, table);
    bool failed = ferror(file);
    failed |= fclose(file) != 0;
    if (!failed)
        failed = rename(draft, path) != 0;
    if (failed) {
        int cause = errno ? errno : EIO;
        remove(draft);
        return cause;
    }
    return 0;
}

/* Tells whether any rank recorded an MPI call, or may have before it failed. */
static bool saw_mpi(const ClassTable *table)
{
    for (size_t i = 0; i < table->classes.count; i++)
        if (table->classes.items[i].calls || table->classes.items[i].fault)
            return true;
    return false;
}

static void warn_unwritten(const char *directory, const char *cause)
{
    fprintf(stderr, "scorep-sigclust: warning: %s/" CLASSES_FILE " was not written: %s\n", directory, cause);
}

/* Writes the table, or warns why it is not written. */
static void conclude(const ClassTable *table, Merge merge, const char *directory)
{
    if (merge.missing != NONE) {
        char cause[96];
        snprintf(cause, sizeof cause, "rank %" PRIu32 " has not loaded the substrate, or cannot write there",
                 merge.missing);
        warn_unwritten(directory, cause);
    } else if (!merge.whole) {
        warn_unwritten(directory, "a rank ran out of memory or lost a message");
    } else if (!saw_mpi(table)) {
        warn_unwritten(directory, "no rank recorded an MPI call");
    } else {
        int error = write_table(table, directory);
        if (error)
            warn_unwritten(directory, strerror(error));
    }
}

void publish_classes(const Process *process, const Transport *transport, const Presence *presence,
                     const char *directory)
{
    if (presence->is_announced) {
        ClassTable table = {0};
        Merge merge = merge_classes(&table, process_verdict(process), transport, presence);
        /* A rank whose parent is missing warns too, as it cannot tell whether rank 0 will. */
        if (!merge.sent_to_parent)
            conclude(&table, merge, directory);
        class_table_free(&table);
    } else if (transport->rank == 0) {
        warn_unwritten(directory, strerror(presence->error));
    }
    withdraw_presence(presence);
}
