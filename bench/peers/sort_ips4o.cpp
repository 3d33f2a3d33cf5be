/* The parallel IPS4o sort peer. */
#include <ips4o.hpp>

#include "job.h"

/* Requires uint64_t keys. */
PEER(sort)
{
    auto *keys = static_cast<uint64_t *>(job->out);
    ips4o::parallel::sort(keys, keys + job->n, std::less<>(), static_cast<int>(job->threads));
}
