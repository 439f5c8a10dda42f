/* Times loads from main memory in short bursts, for machines whose counters cannot give a latency.
 *
 * Between two bursts the processor forgets the buffer's address translations, and the page tables leave the
 * caches. A load that has to fetch them takes two or three times as long, most of all in a virtual machine.
 * So a burst first touches its pages without timing that, and then times one dependent load from each.
 *
 * A burst also displaces whatever runs on its CPU, and so misses that CPU's traffic, which may be all there is.
 * So each sample takes a burst on each of two CPUs, and keeps the slower.
 *
 * Both the Python module and the Score-P plugin are built from this file. */
#ifndef SIGCLUST_PROBE_H
#define SIGCLUST_PROBE_H

#include <sched.h> /* needs _GNU_SOURCE */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PROBE_LOADS = 256 }; /* in a burst: few enough for the translations of their pages to stay cached */

typedef cpu_set_t Cpus[8192 / CPU_SETSIZE];

typedef struct {
    char *buffer;
    size_t size;
    uint64_t random;
    Cpus cpus;
} Probe;

/* Returns four times the last cache, within 64 MiB and 1 GiB, and at most 1/16 of the machine's memory. */
size_t probe_buffer_size(void);

/* Fills a buffer, and will run on the CPUs of the calling thread, which should be those of one NUMA domain.
 * Returns false, with errno set, without memory. */
bool probe_open(Probe *probe, size_t size);
void probe_close(Probe *probe);

/* Returns the nanoseconds that PROBE_LOADS loads took together, or 0 if a burst was interrupted.
 * Leaves the calling thread bound to one of the CPUs. */
uint64_t probe_sample(Probe *probe);

/* Returns the milliseconds until the next sample. They vary around 50, so as not to fall into step with a loop. */
int probe_pause(Probe *probe);

#endif
