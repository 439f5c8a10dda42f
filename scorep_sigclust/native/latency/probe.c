#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "latency/probe.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { LINE = 64, PAGE = 4096, MEBIBYTE = 1 << 20, SMALLEST_BUFFER = 64 * MEBIBYTE, LARGEST_BUFFER = 1024 * MEBIBYTE };

/* A burst is timed in parts. One that takes MAX_PART_RATIO times as long as the fastest was interrupted. */
enum { PARTS = 4, PART_LOADS = PROBE_LOADS / PARTS, MAX_PART_RATIO = 3 };

enum { MIN_PAUSE = 40, MAX_PAUSE = 60 }; /* milliseconds */

static size_t last_cache_size(void)
{
    size_t largest = 0;
    for (int index = 0;; index++) {
        char path[80];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
        FILE *file = fopen(path, "re");
        if (!file)
            return largest;
        size_t kibibytes;
        if (fscanf(file, "%zu", &kibibytes) == 1 && kibibytes * 1024 > largest)
            largest = kibibytes * 1024;
        fclose(file);
    }
}

size_t probe_buffer_size(void)
{
    size_t size = 4 * last_cache_size();
    if (size < SMALLEST_BUFFER)
        size = SMALLEST_BUFFER;
    if (size > LARGEST_BUFFER)
        size = LARGEST_BUFFER;
    size_t affordable = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 16;
    return (size < affordable ? size : affordable) / MEBIBYTE * MEBIBYTE;
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

bool probe_open(Probe *probe, size_t size)
{
    char *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        return false;
    madvise(buffer, size, MADV_HUGEPAGE); /* only to fill it sooner */
    madvise(buffer, size, MADV_DONTFORK);
    /* Pages that are unwritten, or equal, may all be the same page of memory. Each line's first word stays 0. */
    for (size_t offset = 0; offset < size; offset += PAGE)
        ((uint64_t *)(buffer + offset))[1] = offset + 1;
    *probe = (Probe){.buffer = buffer, .size = size, .random = now()};
    sched_getaffinity(0, sizeof probe->cpus, probe->cpus);
    return true;
}

void probe_close(Probe *probe)
{
    if (probe->buffer)
        munmap(probe->buffer, probe->size);
    probe->buffer = NULL;
}

/* Knuth's linear congruential generator, of which only the high bits are good. */
static uint64_t random_below(Probe *probe, uint64_t limit)
{
    probe->random = probe->random * 6364136223846793005u + 1442695040888963407u;
    return (probe->random >> 32) % limit;
}

int probe_pause(Probe *probe)
{
    return MIN_PAUSE + (int)random_below(probe, MAX_PAUSE - MIN_PAUSE + 1);
}

static uint64_t load(const char *address)
{
    return *(const volatile uint64_t *)address;
}

/* Drops a line from all caches, where a quiet program may have left it. Other processors rely on the buffer's size. */
static void evict(const char *line)
{
#if defined(__x86_64__)
    __builtin_ia32_clflush(line);
#elif defined(__aarch64__)
    __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
#endif
}

static void finish_evictions(void)
{
#if defined(__x86_64__)
    __builtin_ia32_mfence();
#elif defined(__aarch64__)
    __asm__ volatile("dsb sy" : : : "memory");
#endif
}

/* Chooses lines that are in no cache, on pages whose translations are. */
static void prepare_lines(Probe *probe, const char *lines[PROBE_LOADS])
{
    for (int i = 0; i < PROBE_LOADS; i++) {
        size_t offset = random_below(probe, probe->size / LINE) * LINE;
        lines[i] = probe->buffer + offset;
        load(probe->buffer + (offset ^ PAGE / 2));
    }
    for (int i = 0; i < PROBE_LOADS; i++)
        evict(lines[i]);
    finish_evictions();
}

/* Returns the nanoseconds of some dependent loads, without the cost of reading the clock. */
static uint64_t time_part(const char *const lines[PART_LOADS])
{
    uint64_t before = now();
    uint64_t start = now();
    uint64_t zero = 0; /* the processor cannot know that, so each load waits for the last */
    for (int i = 0; i < PART_LOADS; i++)
        zero = load(lines[i] + zero);
    uint64_t elapsed = now() - start;
    uint64_t clock_cost = start - before;
    return elapsed > clock_cost ? elapsed - clock_cost : 0;
}

static long context_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Returns the nanoseconds of PROBE_LOADS loads, or 0 if they were interrupted. */
static uint64_t time_burst(Probe *probe)
{
    const char *lines[PROBE_LOADS];
    long switches = context_switches();
    prepare_lines(probe, lines);
    uint64_t total = 0;
    uint64_t fastest = UINT64_MAX;
    uint64_t slowest = 0;
    for (int part = 0; part < PARTS; part++) {
        uint64_t time = time_part(lines + part * PART_LOADS);
        total += time;
        fastest = time < fastest ? time : fastest;
        slowest = time > slowest ? time : slowest;
    }
    /* The kernel counts its own switches, but not an interrupt or a hypervisor's switch. */
    bool interrupted = context_switches() != switches || slowest > MAX_PART_RATIO * fastest;
    return interrupted ? 0 : total;
}

/* Moves the calling thread to the next of the probe's CPUs. Returns false if there is no other. */
static bool move_to_next_cpu(const Probe *probe)
{
    if (CPU_COUNT_S(sizeof probe->cpus, probe->cpus) < 2)
        return false;
    size_t cpu = (size_t)sched_getcpu();
    do
        cpu = (cpu + 1) % (8 * sizeof probe->cpus);
    while (!CPU_ISSET_S(cpu, sizeof probe->cpus, probe->cpus));
    Cpus next = {0};
    CPU_SET_S(cpu, sizeof next, next);
    return sched_setaffinity(0, sizeof next, next) == 0;
}

uint64_t probe_sample(Probe *probe)
{
    uint64_t first = time_burst(probe);
    if (!first || !move_to_next_cpu(probe))
        return first;
    uint64_t second = time_burst(probe);
    if (!second)
        return 0;
    return first > second ? first : second;
}
