#include "otf2/event.h"

/* b  one byte           i  packed 32 bits     q  packed 64 bits    z  packed signed 64 bits
 * t  full-width time    p  peer rank (as i)   o  root rank (as i)  r  request or matching id (as q)
 * Capitals are references, packed in 32 bits. */
static const int8_t MAPPINGS['Z' + 1] = {
    ['S'] = MAPPING_STRING, ['R'] = MAPPING_REGION,    ['G'] = MAPPING_GROUP,   ['M'] = MAPPING_METRIC,
    ['C'] = MAPPING_COMM,   ['P'] = MAPPING_PARAMETER, ['W'] = MAPPING_WINDOW,  ['X'] = MAPPING_CONTEXT,
    ['I'] = MAPPING_INTERRUPT, ['F'] = MAPPING_IO_FILE, ['H'] = MAPPING_IO_HANDLE,
};

static const char *const LAYOUTS[EVENT_KIND_COUNT] = {
    [10] = "t",      /* BufferFlush */
    [11] = "b",      /* MeasurementOnOff */
    [12] = "R",      /* Enter */
    [13] = "R",      /* Leave */
    [14] = "pCiq",   /* MpiSend */
    [15] = "pCiqr",  /* MpiIsend */
    [16] = "r",      /* MpiIsendComplete */
    [17] = "r",      /* MpiIrecvRequest */
    [18] = "pCiq",   /* MpiRecv */
    [19] = "pCiqr",  /* MpiIrecv */
    [20] = "r",      /* MpiRequestTest */
    [21] = "r",      /* MpiRequestCancelled */
    [22] = "",       /* MpiCollectiveBegin */
    [23] = "bCoqq",  /* MpiCollectiveEnd */
    [24] = "i",      /* OmpFork */
    [25] = "",       /* OmpJoin */
    [26] = "ii",     /* OmpAcquireLock */
    [27] = "ii",     /* OmpReleaseLock */
    [28] = "q",      /* OmpTaskCreate */
    [29] = "q",      /* OmpTaskSwitch */
    [30] = "q",      /* OmpTaskComplete */
    [31] = "Mb",     /* Metric, then its values */
    [32] = "PS",     /* ParameterString */
    [33] = "Pz",     /* ParameterInt */
    [34] = "Pq",     /* ParameterUnsignedInt */
    [35] = "W",      /* RmaWinCreate */
    [36] = "W",      /* RmaWinDestroy */
    [37] = "",       /* RmaCollectiveBegin */
    [38] = "biWoqq", /* RmaCollectiveEnd */
    [39] = "iWG",    /* RmaGroupSync */
    [40] = "Wpqb",   /* RmaRequestLock */
    [41] = "Wpqb",   /* RmaAcquireLock */
    [42] = "Wpqb",   /* RmaTryLock */
    [43] = "Wpq",    /* RmaReleaseLock */
    [44] = "Wpb",    /* RmaSync */
    [45] = "W",      /* RmaWaitChange */
    [46] = "Wpqr",   /* RmaPut */
    [47] = "Wpqr",   /* RmaGet */
    [48] = "Wpbqqr", /* RmaAtomic */
    [49] = "Wr",     /* RmaOpCompleteBlocking */
    [50] = "Wr",     /* RmaOpCompleteNonBlocking */
    [51] = "Wr",     /* RmaOpTest */
    [52] = "Wr",     /* RmaOpCompleteRemote */
    [53] = "bi",     /* ThreadFork */
    [54] = "b",      /* ThreadJoin */
    [55] = "C",      /* ThreadTeamBegin */
    [56] = "C",      /* ThreadTeamEnd */
    [57] = "bii",    /* ThreadAcquireLock */
    [58] = "bii",    /* ThreadReleaseLock */
    [59] = "Cii",    /* ThreadTaskCreate */
    [60] = "Cii",    /* ThreadTaskSwitch */
    [61] = "Cii",    /* ThreadTaskComplete */
    [62] = "Cq",     /* ThreadCreate */
    [63] = "Cq",     /* ThreadBegin */
    [64] = "Cq",     /* ThreadWait */
    [65] = "Cq",     /* ThreadEnd */
    [66] = "Xi",     /* CallingContextEnter */
    [67] = "X",      /* CallingContextLeave */
    [68] = "XiI",    /* CallingContextSample */
    [69] = "Hbii",   /* IoCreateHandle */
    [70] = "H",      /* IoDestroyHandle */
    [71] = "HHi",    /* IoDuplicateHandle */
    [72] = "Hzbq",   /* IoSeek */
    [73] = "Hi",     /* IoChangeStatusFlags */
    [74] = "bF",     /* IoDeleteFile */
    [75] = "Hbiqr",  /* IoOperationBegin */
    [76] = "Hr",     /* IoOperationTest */
    [77] = "Hr",     /* IoOperationIssued */
    [78] = "Hqr",    /* IoOperationComplete */
    [79] = "Hr",     /* IoOperationCancelled */
    [80] = "Hb",     /* IoAcquireLock */
    [81] = "Hb",     /* IoReleaseLock */
    [82] = "Hb",     /* IoTryLock */
    [83] = "Si",     /* ProgramBegin, then its arguments */
    [84] = "z",      /* ProgramEnd */
    [85] = "r",      /* NonBlockingCollectiveRequest */
    [86] = "bCoqqr", /* NonBlockingCollectiveComplete */
    [87] = "C",      /* CommCreate */
    [88] = "C",      /* CommDestroy */
    [89] = "pCir",   /* MpiProbe */
    [90] = "rq",     /* MpiMrecv */
    [91] = "rr",     /* MpiImrecvRequest */
    [92] = "rq",     /* MpiImrecv */
};

const char *event_layout(uint32_t kind)
{
    return kind < EVENT_KIND_COUNT ? LAYOUTS[kind] : NULL;
}

int field_mapping(char letter)
{
    return letter <= 'Z' ? MAPPINGS[(int)letter] : -1;
}
