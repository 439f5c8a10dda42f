/* Plays a script of events into the substrate without Score-P, and merges over a mock transport.
 *
 * usage: driver DIRECTORY < script. Each rank merges in a thread of its own. A send blocks until it is
 * received, which is the strictest that MPI may be. So a message to or from an absent rank ends in the alarm.
 * Link with --wrap=calloc,--wrap=realloc,--wrap=pread. */
#include <assert.h>
#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "classes.h"

enum { MAX_HANDLES = 1 << 16, MAX_THREADS = 64, PATIENCE_SECONDS = 120, DELAY_MICROSECONDS = 100000 };

typedef struct {
    Process process;
    Thread *threads[MAX_THREADS];
    long allocations, allocated, failing; /* the allocation with the number `failing` fails */
    bool absent;           /* Score-P has not loaded the plugin */
    bool slow;             /* before each of its callbacks */
    bool blind;            /* its reads of the presence files fail */
    unsigned sweeps;       /* it deletes the presence files: 1 before it announces, 2 before it looks */
    const char *directory; /* if it sees another one than the rest */
    pthread_t merger;
    pthread_cond_t changed;
    struct { const void *bytes; size_t count; uint32_t to; bool waiting; } letter;
    unsigned round; /* the length of the longest chain of messages that ends here */
} Rank;

static Rank *ranks;
static uint32_t rank_count;
static _Thread_local Rank *self;
static const char *directory;
static pthread_mutex_t post = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t unification;
static RegionFacts regions[MAX_HANDLES];
static uint32_t context_regions[MAX_HANDLES], context_parents[MAX_HANDLES];

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
ssize_t __real_pread(int file, void *bytes, size_t count, off_t offset);

static bool refused(size_t size)
{
    if (!self)
        return false;
    self->allocated += (long)size;
    return ++self->allocations == self->failing;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return refused(count * size) ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    return refused(size) ? NULL : __real_realloc(memory, size);
}

ssize_t __wrap_pread(int file, void *bytes, size_t count, off_t offset)
{
    if (!self->blind)
        return __real_pread(file, bytes, count, offset);
    errno = EIO;
    return -1;
}

static RegionFacts describe(uint32_t region) { return regions[region]; }
static uint32_t context_region(uint32_t context) { return context_regions[context]; }
static uint32_t context_parent(uint32_t context) { return context_parents[context]; }

static int mock_send(const void *bytes, size_t count, uint32_t to)
{
    pthread_mutex_lock(&post);
    self->letter = (typeof(self->letter)){bytes, count, to, true};
    pthread_cond_signal(&ranks[to].changed);
    while (self->letter.waiting)
        pthread_cond_wait(&self->changed, &post);
    pthread_mutex_unlock(&post);
    return 0;
}

static int mock_receive(void *bytes, size_t count, uint32_t from)
{
    static _Thread_local uint32_t last_child;
    Rank *sender = &ranks[from];
    pthread_mutex_lock(&post);
    while (!sender->letter.waiting || &ranks[sender->letter.to] != self)
        pthread_cond_wait(&self->changed, &post);
    assert(sender->letter.count == count);
    memcpy(bytes, sender->letter.bytes, count);
    if (sender > self && from != last_child) {
        last_child = from;
        self->round = 1 + (sender->round > self->round ? sender->round : self->round);
    }
    sender->letter.waiting = false;
    pthread_cond_signal(&sender->changed);
    pthread_mutex_unlock(&post);
    return 0;
}

static void sweep(void)
{
    char pattern[4096];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/.sigclust-*", directory);
    if (glob(pattern, 0, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
}

static void *finish(void *rank)
{
    self = rank;
    Transport transport = {(uint32_t)(self - ranks), rank_count, mock_send, mock_receive};
    const char *seen = self->directory ? self->directory : directory;
    usleep(self->slow * DELAY_MICROSECONDS);
    if (self->sweeps == 1)
        sweep();
    Presence presence = self->absent ? (Presence){0} : announce_presence(seen, transport.rank, rank_count);
    pthread_barrier_wait(&unification);
    usleep(self->slow * DELAY_MICROSECONDS);
    if (self->sweeps == 2)
        sweep();
    if (!self->absent)
        publish_classes(&self->process, &transport, &presence, seen);
    return NULL;
}

static void play(const char *line)
{
    static Thread *thread;
    static unsigned a, b, c;
    static char word[16], text[4096];
    int numbers = sscanf(line, "%15s %u %u %u %4095[^\n]", word, &a, &b, &c, text) - 1;
#define IS(name, count) (!strcmp(word, name) && numbers >= (count))
    if (IS("enter", 1)) thread_enter(thread, a);
    else if (IS("leave", 1)) thread_leave(thread, a);
    else if (IS("transfer", 3)) thread_transfer(thread, (Transfer)a, b, c);
    else if (IS("enter-context", 1)) thread_enter_context(thread, a);
    else if (IS("leave-context", 0)) thread_leave_context(thread);
    else if (IS("fork", 1)) thread_fork(thread, a);
    else if (IS("join", 0)) thread_join(thread);
    else if (IS("assign", 2)) thread_assign(thread, self->threads[a], b);
    else if (IS("begin-team", 1)) thread_begin_team(thread, a);
    else if (IS("end-team", 1)) thread_end_team(thread, a);
    else if (IS("task", 3)) thread_switch_task(thread, a, b, c);
    else if (IS("program", 0)) process_name_program(&self->process, line + sizeof "program");
    else if (IS("region", 4)) regions[a] = (RegionFacts){strdup(text), NULL, c, b};
    else if (IS("context", 3)) context_regions[a] = b, context_parents[a] = c;
    else if (IS("fail", 2)) ranks[a].failing = b;
    else if (IS("absent", 1)) ranks[a].absent = true;
    else if (IS("slow", 1)) ranks[a].slow = true;
    else if (IS("sweep", 2)) ranks[a].sweeps = b;
    else if (IS("blind", 1)) ranks[a].blind = true;
    else if (IS("directory", 0)) self->directory = strtok(strdup(line + sizeof "directory"), "\n");
    else if (IS("thread", 2)) {
        self = &ranks[a];
        if (!self->threads[b])
            self->threads[b] = thread_create(&self->process);
        thread = self->threads[b];
    } else {
        fprintf(stderr, "bad line: %s", line);
        exit(2);
    }
}

int main(int count, char **arguments)
{
    alarm(PATIENCE_SECONDS); /* a deadlock fails the test */
    static char line[8192];
    if (count != 2 || scanf("ranks %u\n", &rank_count) != 1)
        return 2;
    directory = arguments[1];
    ranks = calloc(rank_count, sizeof *ranks);
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        ranks[rank].process.host = (Host){describe, context_region, context_parent};
        pthread_cond_init(&ranks[rank].changed, NULL);
    }
    while (fgets(line, sizeof line, stdin))
        play(line);
    self = NULL;

    pthread_barrier_init(&unification, NULL, rank_count);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (uint32_t rank = 0; rank < rank_count; rank++)
        if (pthread_create(&ranks[rank].merger, &small, finish, &ranks[rank]))
            return 3;
    for (uint32_t rank = 0; rank < rank_count; rank++)
        pthread_join(ranks[rank].merger, NULL);
    for (uint32_t rank = 0; rank < rank_count; rank++)
        printf("%u %ld %ld\n", ranks[rank].round, ranks[rank].allocations, ranks[rank].allocated);
    return 0;
}
