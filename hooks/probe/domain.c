#define _GNU_SOURCE
#include "domain.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "latency/probe.h"

/* Only processes with the same prefix share a probe. The number is the version of SharedPage. */
#ifndef SOCKET_PREFIX
#define SOCKET_PREFIX sigclust_probe_1
#endif
#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)

enum { MAX_DOMAINS = 256, RETRY_MILLISECONDS = 20, CHECK_MILLISECONDS = 1000 };

/* The first samples come sooner, to catch the idle latency before the program starts its work. */
enum { EARLY_SAMPLES = 8, EARLY_MILLISECONDS = 5 };

/* The totals that the leader of a domain shares. It fills the slot that is not being read, so it may die at any point. */
typedef struct {
    _Atomic uint64_t bursts;
    _Atomic uint64_t nanoseconds[2]; /* the total is at [bursts % 2] */
} SharedPage;

/* A page, and what to add to its totals so that they continue those of the previous leader's page. */
typedef struct {
    const SharedPage *page;
    Totals offset;
} View;

typedef struct {
    atomic_bool joined;
    _Atomic(const View *) view; /* never freed, since another thread may be reading it */
    size_t buffer_size;
    Cpus cpus;
    struct sockaddr_un address;
    socklen_t address_size;
} Domain;

/* Room for one file descriptor in a message. */
typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} Attachment;

static Domain domains[MAX_DOMAINS];
static atomic_bool leaving;

static void warn(const char *what)
{
    dprintf(STDERR_FILENO, "sigclust probe: cannot %s: %m; the program runs on without it\n", what);
}

/* Score-P may wrap close(), and would record this thread as one of the program's. */
static void close_unrecorded(int descriptor)
{
    syscall(SYS_close, descriptor);
}

/* Reads again if the leader added a burst meanwhile, so that both numbers belong together. */
static Totals read_page(const SharedPage *page)
{
    for (;;) {
        uint64_t bursts = page->bursts;
        uint64_t nanoseconds = page->nanoseconds[bursts % 2];
        if (bursts == page->bursts)
            return (Totals){nanoseconds, bursts * PROBE_LOADS};
    }
}

static void add_burst(SharedPage *page, uint64_t nanoseconds)
{
    uint64_t bursts = page->bursts;
    page->nanoseconds[(bursts + 1) % 2] = page->nanoseconds[bursts % 2] + nanoseconds;
    page->bursts = bursts + 1;
}

static Totals read_domain(const Domain *domain)
{
    const View *view = domain->view;
    if (!view)
        return (Totals){0, 0};
    Totals totals = read_page(view->page);
    return (Totals){totals.nanoseconds + view->offset.nanoseconds, totals.loads + view->offset.loads};
}

/* Makes the page in a memory file the source of this process's totals. Returns NULL if that fails. */
static SharedPage *adopt_page(Domain *domain, int file)
{
    /* The view has a page of its own, because Score-P may wrap malloc() as well. */
    View *view = mmap(NULL, sizeof *view, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SharedPage *page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (view == MAP_FAILED || page == MAP_FAILED)
        return NULL;
    /* In this order, a burst in between cannot make the totals fall. */
    Totals origin = read_page(page);
    Totals reached = read_domain(domain);
    *view = (View){page, {reached.nanoseconds - origin.nanoseconds, reached.loads - origin.loads}};
    domain->view = view;
    return page;
}

/* Checks who is at the other end, because a socket that is not a file has no permissions. */
static bool is_same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static void send_file(int connection, int file)
{
    Attachment attachment = {.header = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&attachment.header), &file, sizeof file);
    char byte = 0;
    struct iovec text = {&byte, 1};
    struct msghdr message = {.msg_iov = &text, .msg_iovlen = 1, .msg_control = &attachment, .msg_controllen = sizeof attachment};
    sendmsg(connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Returns the file descriptor that send_file() sent, or -1 if none came. */
static int receive_file(int connection)
{
    Attachment attachment;
    char byte;
    struct iovec text = {&byte, 1};
    struct msghdr message = {.msg_iov = &text, .msg_iovlen = 1, .msg_control = &attachment, .msg_controllen = sizeof attachment};
    int file = -1;
    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) == 1 && CMSG_FIRSTHDR(&message))
        memcpy(&file, CMSG_DATA(&attachment.header), sizeof file);
    return file;
}

/* Sends the page's memory file to each process that is waiting for it. */
static void serve_page(int listener, int file)
{
    int connection;
    while ((connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
        if (is_same_user(connection))
            send_file(connection, file);
        close_unrecorded(connection);
    }
}

/* Asks the leader for its page. If that fails, the next check tries again. */
static void fetch_page(Domain *domain)
{
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection, (struct sockaddr *)&domain->address, domain->address_size) == 0 && is_same_user(connection)) {
        int file = receive_file(connection);
        if (file >= 0) {
            adopt_page(domain, file);
            close_unrecorded(file);
        }
    }
    close_unrecorded(connection);
}

/* Takes samples and shares their totals, until the process ends. */
static void time_bursts(Domain *domain, int listener, int file, SharedPage *page)
{
    /* This places the buffer, and spreads the bursts over the job's CPUs in the domain. */
    sched_setaffinity(0, sizeof domain->cpus, domain->cpus);
    Probe probe;
    if (!probe_open(&probe, domain->buffer_size)) {
        warn("allocate its buffer");
        return;
    }
    for (uint64_t samples = 0; !leaving; samples++) {
        serve_page(listener, file);
        uint64_t nanoseconds = probe_sample(&probe);
        if (nanoseconds)
            add_burst(page, nanoseconds);
        poll(NULL, 0, samples < EARLY_SAMPLES ? EARLY_MILLISECONDS : probe_pause(&probe));
    }
    probe_close(&probe);
}

static void lead(Domain *domain, int listener)
{
    int file = (int)syscall(SYS_memfd_create, "sigclust-probe", 1 /* MFD_CLOEXEC, which older C libraries lack */);
    bool is_ready = file >= 0 && ftruncate(file, sizeof(SharedPage)) == 0 && listen(listener, SOMAXCONN) == 0;
    SharedPage *page = is_ready ? adopt_page(domain, file) : NULL;
    if (page)
        time_bursts(domain, listener, file, page);
    else
        warn("share its totals");
    close_unrecorded(file);
}

/* Returns false if another process is the leader. Otherwise this one has been, or cannot be. */
static bool try_to_lead(Domain *domain)
{
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_bound = listener >= 0 && bind(listener, (struct sockaddr *)&domain->address, domain->address_size) == 0;
    bool is_taken = !is_bound && errno == EADDRINUSE;
    if (is_bound)
        lead(domain, listener);
    else if (!is_taken)
        warn("open a local socket");
    close_unrecorded(listener);
    return !is_taken;
}

/* The background thread: it checks that the totals still rise, and otherwise leads or finds the leader. */
static void *follow(void *argument)
{
    Domain *domain = argument;
    uint64_t loads_seen = 0;
    while (!leaving) {
        uint64_t loads = read_domain(domain).loads;
        if (loads == loads_seen) { /* there is no leader yet, or none any more */
            if (try_to_lead(domain))
                break;
            fetch_page(domain);
        }
        loads_seen = loads;
        poll(NULL, 0, domain->view ? CHECK_MILLISECONDS : RETRY_MILLISECONDS);
    }
    return NULL;
}

/* Reads a list such as "0-15,64-79". A kernel without NUMA has none, and the thread then keeps its CPUs. */
static void read_cpus(Domain *domain, unsigned number)
{
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/node/node%u/cpulist", number);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    unsigned first, last;
    for (int count; (count = fscanf(file, "%u-%u", &first, &last)) >= 1; fgetc(file))
        for (unsigned cpu = first; cpu <= (count == 2 ? last : first); cpu++)
            CPU_SET_S(cpu, sizeof domain->cpus, domain->cpus);
    fclose(file);
}

/* A leading zero byte makes it a name in the kernel instead of a file. */
static void name_socket(Domain *domain, unsigned number)
{
    char *name = domain->address.sun_path + 1;
    int length = sprintf(name, TEXT_OF(SOCKET_PREFIX) "-user%u-domain%u", (unsigned)geteuid(), number);
    domain->address.sun_family = AF_UNIX;
    domain->address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Starts the background thread. It blocks all signals, which are meant for the program. */
static void start_following(Domain *domain)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, follow, domain);
    if (errno)
        warn("start its thread");
    else
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int domain_join(void)
{
    unsigned number = 0;
    syscall(SYS_getcpu, NULL, &number, NULL);
    Domain *domain = &domains[number % MAX_DOMAINS];
    if (!atomic_exchange(&domain->joined, true)) {
        int program_errno = errno;
        domain->buffer_size = probe_buffer_size();
        read_cpus(domain, number);
        name_socket(domain, number);
        start_following(domain);
        errno = program_errno;
    }
    return (int)(domain - domains);
}

Totals domain_totals(int number)
{
    return read_domain(&domains[number]);
}

void domains_leave(void)
{
    leaving = true;
}
