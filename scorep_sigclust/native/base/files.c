#include "base/files.h"

#include <errno.h>
#include <unistd.h>

bool read_at(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return false;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            fail(FAILURE_SYSTEM, "cannot read");
    }
    return true;
}

void write_at(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t written = pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            fail(FAILURE_SYSTEM, "cannot write");
    }
}
