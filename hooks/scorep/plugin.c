/* The Score-P substrate plugin `sigclust`. This is the only file that includes Score-P's headers.
 *
 * It passes Score-P's events on to the recorder (recorder.h), and has the classes written when the run ends
 * (classes.h). */
#include <scorep/SCOREP_SubstratePlugins.h>

#include "classes.h"

/* Score-P fixes the parameters of its callbacks, and signatures need few of them. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef struct SCOREP_Location Location;

static const SCOREP_SubstratePluginCallbacks *scorep;
static size_t plugin_id;
static Presence presence;

static RegionFacts describe(uint32_t region)
{
    return (RegionFacts){
        .name = scorep->SCOREP_RegionHandle_GetName(region),
        .file = scorep->SCOREP_RegionHandle_GetFileName(region),
        .line = scorep->SCOREP_RegionHandle_GetBeginLine(region),
        .mpi = scorep->SCOREP_RegionHandle_GetParadigmType(region) == SCOREP_PARADIGM_MPI
               && scorep->SCOREP_RegionHandle_GetType(region) != SCOREP_REGION_ARTIFICIAL,
    };
}

static Process process = {.host.describe = describe};

static Thread *thread_of(const Location *location)
{
    return scorep->SCOREP_Location_GetData(location, plugin_id);
}

static void program_begin(Location *location, uint64_t time, SCOREP_StringHandle name)
{
    process_name_program(&process, scorep->SCOREP_StringHandle_Get(name));
}

static void enter(Location *location, uint64_t time, SCOREP_RegionHandle region, uint64_t *metrics)
{
    thread_enter(thread_of(location), region);
}

static void leave(Location *location, uint64_t time, SCOREP_RegionHandle region, uint64_t *metrics)
{
    thread_leave(thread_of(location), region);
}

static void enter_context(Location *location, uint64_t time, SCOREP_CallingContextHandle context,
                          SCOREP_CallingContextHandle previous, uint32_t distance, uint64_t *metrics)
{
    thread_enter_context(thread_of(location), context);
}

static void leave_context(Location *location, uint64_t time, SCOREP_CallingContextHandle context,
                          SCOREP_CallingContextHandle previous, uint32_t distance, uint64_t *metrics)
{
    thread_leave_context(thread_of(location));
}

static void mpi_send(Location *location, uint64_t time, SCOREP_MpiRank peer, SCOREP_InterimCommunicatorHandle comm,
                     uint32_t tag, uint64_t bytes)
{
    thread_transfer(thread_of(location), SEND, comm, (uint32_t)peer);
}

static void mpi_recv(Location *location, uint64_t time, SCOREP_MpiRank peer, SCOREP_InterimCommunicatorHandle comm,
                     uint32_t tag, uint64_t bytes)
{
    thread_transfer(thread_of(location), RECV, comm, (uint32_t)peer);
}

static void mpi_isend(Location *location, uint64_t time, SCOREP_MpiRank peer, SCOREP_InterimCommunicatorHandle comm,
                      uint32_t tag, uint64_t bytes, SCOREP_MpiRequestId request)
{
    thread_transfer(thread_of(location), ISEND, comm, (uint32_t)peer);
}

static void mpi_irecv(Location *location, uint64_t time, SCOREP_MpiRank peer, SCOREP_InterimCommunicatorHandle comm,
                      uint32_t tag, uint64_t bytes, SCOREP_MpiRequestId request)
{
    thread_transfer(thread_of(location), IRECV, comm, (uint32_t)peer);
}

/* A handle is an address in the process's definitions, so no window has that of a communicator. */
static void rma_put(Location *location, uint64_t time, SCOREP_RmaWindowHandle window, uint32_t peer, uint64_t bytes,
                    uint64_t matching)
{
    thread_transfer(thread_of(location), RMA_PUT, window, peer);
}

static void rma_get(Location *location, uint64_t time, SCOREP_RmaWindowHandle window, uint32_t peer, uint64_t bytes,
                    uint64_t matching)
{
    thread_transfer(thread_of(location), RMA_GET, window, peer);
}

static void rma_atomic(Location *location, uint64_t time, SCOREP_RmaWindowHandle window, uint32_t peer,
                       SCOREP_RmaAtomicType type, uint64_t sent, uint64_t received, uint64_t matching)
{
    thread_transfer(thread_of(location), RMA_ATOMIC, window, peer);
}

static void fork_team(Location *location, uint64_t time, SCOREP_ParadigmType paradigm, uint32_t threads, uint32_t fork)
{
    thread_fork(thread_of(location), fork);
}

static void join_team(Location *location, uint64_t time, SCOREP_ParadigmType paradigm)
{
    thread_join(thread_of(location));
}

static void begin_team(Location *location, uint64_t time, SCOREP_ParadigmType paradigm,
                       SCOREP_InterimCommunicatorHandle team)
{
    thread_begin_team(thread_of(location), team);
}

static void end_team(Location *location, uint64_t time, SCOREP_ParadigmType paradigm,
                     SCOREP_InterimCommunicatorHandle team)
{
    thread_end_team(thread_of(location), team);
}

static void switch_task(Location *location, uint64_t time, uint64_t *metrics, SCOREP_ParadigmType paradigm,
                        SCOREP_InterimCommunicatorHandle team, uint32_t creator, uint32_t generation,
                        SCOREP_TaskHandle task)
{
    thread_switch_task(thread_of(location), team, creator, generation);
}

static void begin_task(Location *location, uint64_t time, SCOREP_RegionHandle region, uint64_t *metrics,
                       SCOREP_ParadigmType paradigm, SCOREP_InterimCommunicatorHandle team, uint32_t creator,
                       uint32_t generation, SCOREP_TaskHandle task)
{
    thread_switch_task(thread_of(location), team, creator, generation);
    thread_enter(thread_of(location), region);
}

static void end_task(Location *location, uint64_t time, SCOREP_RegionHandle region, uint64_t *metrics,
                     SCOREP_ParadigmType paradigm, SCOREP_InterimCommunicatorHandle team, uint32_t creator,
                     uint32_t generation, SCOREP_TaskHandle task)
{
    thread_leave(thread_of(location), region);
}

/* Registers a callback. The conditional makes the compiler check it against the type that this Score-P declares. */
#define ON(EVENT, Type, function) \
    [SCOREP_EVENT_##EVENT] = (SCOREP_Substrates_Callback)(1 ? function : (SCOREP_Substrates_##Type##Cb)0)

static SCOREP_Substrates_Callback events[SCOREP_SUBSTRATES_NUM_MODES][SCOREP_SUBSTRATES_NUM_EVENTS] = {
    [SCOREP_SUBSTRATES_RECORDING_ENABLED] = {
        ON(ENTER_REGION, EnterRegion, enter),
        ON(EXIT_REGION, ExitRegion, leave),
        ON(CALLING_CONTEXT_ENTER, CallingContextEnter, enter_context),
        ON(CALLING_CONTEXT_EXIT, CallingContextExit, leave_context),
        ON(MPI_SEND, MpiSend, mpi_send),
        ON(MPI_RECV, MpiRecv, mpi_recv),
        ON(MPI_ISEND, MpiIsend, mpi_isend),
        ON(MPI_IRECV, MpiIrecv, mpi_irecv),
        ON(RMA_PUT, RmaPut, rma_put),
        ON(RMA_GET, RmaGet, rma_get),
        ON(RMA_ATOMIC, RmaAtomic, rma_atomic),
        ON(THREAD_FORK_JOIN_FORK, ThreadForkJoinFork, fork_team),
        ON(THREAD_FORK_JOIN_JOIN, ThreadForkJoinJoin, join_team),
        ON(THREAD_FORK_JOIN_TEAM_END, ThreadForkJoinTeamEnd, end_team),
        ON(THREAD_FORK_JOIN_TASK_SWITCH, ThreadForkJoinTaskSwitch, switch_task),
        ON(THREAD_FORK_JOIN_TASK_BEGIN, ThreadForkJoinTaskBegin, begin_task),
        ON(THREAD_FORK_JOIN_TASK_END, ThreadForkJoinTaskEnd, end_task),
        /* Versions of Score-P differ in the last parameters of these two, so we take only the first ones. */
        [SCOREP_EVENT_PROGRAM_BEGIN] = (SCOREP_Substrates_Callback)program_begin,
        [SCOREP_EVENT_THREAD_FORK_JOIN_TEAM_BEGIN] = (SCOREP_Substrates_Callback)begin_team,
    },
};

static uint32_t get_event_functions(SCOREP_Substrates_Mode mode, SCOREP_Substrates_Callback **functions)
{
    *functions = events[mode];
    return SCOREP_SUBSTRATES_NUM_EVENTS;
}

static void set_callbacks(const SCOREP_SubstratePluginCallbacks *callbacks, size_t size)
{
    scorep = callbacks;
    process.host.context_region = callbacks->SCOREP_CallingContextHandle_GetRegion;
    process.host.context_parent = callbacks->SCOREP_CallingContextHandle_GetParent;
}

static void assign_id(size_t id)
{
    plugin_id = id;
}

static void create_location(const Location *location, const Location *parent)
{
    bool calls_mpi = scorep->SCOREP_Location_GetType(location) == SCOREP_LOCATION_TYPE_CPU_THREAD;
    scorep->SCOREP_Location_SetData(location, plugin_id, calls_mpi ? thread_create(&process) : NULL);
}

static void activate_location(const Location *location, const Location *parent, uint32_t fork)
{
    thread_assign(thread_of(location), parent ? thread_of(parent) : NULL, fork);
}

static int ipc_send(const void *bytes, size_t count, uint32_t to)
{
    return scorep->SCOREP_Ipc_Send(bytes, (int)count, SCOREP_IPC_BYTE, (int)to);
}

static int ipc_receive(void *bytes, size_t count, uint32_t from)
{
    return scorep->SCOREP_Ipc_Recv(bytes, (int)count, SCOREP_IPC_BYTE, (int)from);
}

/* Score-P's unification follows, and is the barrier that presence.h needs: no rank gets its mappings before rank 0
 * has the definitions of all. */
static void pre_unify(void)
{
    uint32_t rank = (uint32_t)scorep->SCOREP_Ipc_GetRank();
    uint32_t size = (uint32_t)scorep->SCOREP_Ipc_GetSize();
    presence = announce_presence(scorep->SCOREP_GetExperimentDirName(), rank, size);
}

static void write_data(void)
{
    Transport transport = {
        (uint32_t)scorep->SCOREP_Ipc_GetRank(), (uint32_t)scorep->SCOREP_Ipc_GetSize(), ipc_send, ipc_receive,
    };
    publish_classes(&process, &transport, &presence, scorep->SCOREP_GetExperimentDirName());
}

/* Asks Score-P to create the experiment directory, even if it writes nothing there itself. */
static bool get_requirement(SCOREP_Substrates_RequirementFlag flag)
{
    return flag == SCOREP_SUBSTRATES_REQUIREMENT_CREATE_EXPERIMENT_DIRECTORY;
}

static void dump_manifest(FILE *manifest, const char *source_directory, const char *target_directory)
{
    scorep->SCOREP_ConfigManifestSectionHeader(manifest, "scorep-sigclust");
    scorep->SCOREP_ConfigManifestSectionEntry(manifest, CLASSES_FILE, "Classes of ranks with equal signatures.");
}

__attribute__((visibility("default"))) SCOREP_SUBSTRATE_PLUGIN_ENTRY(sigclust)
{
    return (SCOREP_SubstratePluginInfo){
        .plugin_version = SCOREP_SUBSTRATE_PLUGIN_VERSION,
        .set_callbacks = set_callbacks,
        .assign_id = assign_id,
        .get_event_functions = get_event_functions,
        .get_requirement = get_requirement,
        .create_location = create_location,
        .activate_cpu_location = activate_location,
        .pre_unify = pre_unify,
        .write_data = write_data,
        .dump_manifest = dump_manifest,
    };
}
