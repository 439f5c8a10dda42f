/* User regions whose names mean something in a filter. The rare ones match them as patterns or words. */
#include <mpi.h>
#include <scorep/SCOREP_User.h>

static const char *frequent[] = {"a*", "[bc]", "d #e", "f?", "EXCLUDE", "g\\", "h#", "i ", "j\\ k"};
static const char *rare[] = {"ab", "b", "d", "e", "fg", "g", "h", "i", "j k", "k"};

#define VISIT_ALL(names, visits)                                                                            \
    for (unsigned name = 0; name < sizeof names / sizeof *names; name++)                                    \
        for (int visit = 0; visit < (visits); visit++) {                                                    \
            SCOREP_USER_REGION_BY_NAME_BEGIN(names[name], SCOREP_USER_REGION_TYPE_FUNCTION)                 \
            SCOREP_USER_REGION_BY_NAME_END(names[name])                                                     \
        }

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    VISIT_ALL(frequent, 50000)
    VISIT_ALL(rare, 1)
    return MPI_Finalize();
}
