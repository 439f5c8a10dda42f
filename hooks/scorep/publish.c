/* Writes the file that substrate/classes.py reads. */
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
    for (size_t rank = 0; rank < table->labels.count; rank++)
        fprintf(file, "%s%s%" PRIu32, rank ? "," : "", rank % LABELS_PER_LINE ? " " : "\n  ", table->labels.items[rank]);
    fputs("]}\n", file);
}

/* The file appears whole or not at all. Gives 0 or an errno. */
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
    if (fclose(file) || failed || rename(draft, path)) {
        int cause = errno ? errno : EIO;
        remove(draft);
        return cause;
    }
    return 0;
}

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

void publish_classes(const Process *process, const Transport *transport, const Roll *roll, const char *directory)
{
    if (roll->is_signed) {
        ClassTable table = {0};
        Merge merge = merge_classes(&table, process_verdict(process), transport, roll);
        /* A rank whose parent is missing speaks too, as it cannot tell whether rank 0 will. */
        if (!merge.handed_over)
            conclude(&table, merge, directory);
        class_table_free(&table);
    } else if (transport->rank == 0) {
        warn_unwritten(directory, strerror(roll->error));
    }
    leave_roll(roll);
}
