/* Communicators from MPI-4 sessions, in processes that never call MPI_Init(). */
#include "ranks.h"

/* Open MPI can start again after its last session has ended. MPICH 4.0 cannot. */
#ifdef OPEN_MPI
enum { SESSION_COUNT = 2 };
#else
enum { SESSION_COUNT = 1 };
#endif

TEST_ROUNDS(session_communicator_works_without_mpi_init, SESSION_COUNT)
{
#ifdef MPI_SESSION_NULL
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "fj-test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &rank_count);

    int key = rank_count - 1 - rank, sum = 0;
    EXPECT_OK(fj_mpi_reduce(FJ_SCALAR(&key), FJ_SUM, FJ_SCALAR(&sum), comm, nullptr));
    EXPECT_OK(fj_mpi_sort(FJ_SCALAR(&key), comm, nullptr));
    EXPECT(sum == rank_count * (rank_count - 1) / 2 && key == rank, "sum %d, key %d", sum, key);

    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
#else
    test_skip("this MPI has no sessions");
#endif
}
