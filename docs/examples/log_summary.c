/* Summarizes a request log by user, whose IDs are sparse, and prints the heaviest users. */
#include <fj.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { REQUEST_COUNT = 1000000, MAX_USER_COUNT = 10000, TOP_COUNT = 3 };

typedef struct request {
    uint64_t user;
    uint32_t bytes;
    float latency_ms;
} request;

static request requests[REQUEST_COUNT];

/* One element for each distinct user. */
static uint64_t users[MAX_USER_COUNT], total_bytes[MAX_USER_COUNT];
static double mean_latencies[MAX_USER_COUNT], max_latencies[MAX_USER_COUNT];

static int summarize_requests(size_t *user_count, uint32_t *top_indices)
{
    fj_array latencies = FJ_FIELD(requests, REQUEST_COUNT, latency_ms);
    fj_aggregate columns[] = {
        {FJ_FIELD(requests, REQUEST_COUNT, bytes), FJ_SUM, FJ_ARRAY(total_bytes, MAX_USER_COUNT)},
        {latencies, FJ_MEAN, FJ_ARRAY(mean_latencies, MAX_USER_COUNT)},
        {latencies, FJ_MAX, FJ_ARRAY(max_latencies, MAX_USER_COUNT)},
    };
    int status = fj_aggregate_by_key(FJ_FIELD(requests, REQUEST_COUNT, user), columns, 3,
                                     FJ_ARRAY(users, MAX_USER_COUNT), user_count, nullptr);
    return status ? status
                  : fj_top_k(FJ_ARRAY(total_bytes, *user_count), FJ_ARRAY(top_indices, TOP_COUNT),
                             nullptr);
}

static uint64_t make_user_id(uint64_t number)
{
    return (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

int main(void)
{
    /* Each of 5,000 users makes 200 requests. User number n transfers n bytes in each. */
    for (uint32_t i = 0; i < REQUEST_COUNT; i++)
        requests[i] = (request){make_user_id(i % 5000), i % 5000, (float)(i % 97)};

    size_t user_count;
    uint32_t top_indices[TOP_COUNT];
    if (summarize_requests(&user_count, top_indices)) {
        fprintf(stderr, "%s\n", fj_last_error());
        return EXIT_FAILURE;
    }
    printf("%zu users\n%-16s %8s %8s %8s\n", user_count, "user", "bytes", "mean ms", "max ms");
    bool is_correct = user_count == 5000;
    for (uint64_t rank = 0; rank < TOP_COUNT; rank++) {
        uint32_t index = top_indices[rank];
        printf("%016" PRIx64 " %8" PRIu64 " %8.1f %8.1f\n", users[index], total_bytes[index],
               mean_latencies[index], max_latencies[index]);
        is_correct = is_correct && users[index] == make_user_id(4999 - rank) &&
                     total_bytes[index] == 200 * (4999 - rank) && max_latencies[index] == 96;
    }
    return is_correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
