/* Bandwidth bounds: the time for all threads to read the input, or to copy it. */
#include "job.h"

#include <omp.h>
#include <string.h>

enum { CACHE_LINE_SIZE = 64 };

/* Returns the byte offset of `thread`'s chunk. */
static size_t get_chunk_offset(size_t size, int thread)
{
    int threads = omp_get_num_threads();
    return thread == threads ? size : size / CACHE_LINE_SIZE / threads * thread * CACHE_LINE_SIZE;
}

/* Reads this thread's chunk as `stream_count` equal parts, one cache line of each in turn. */
[[gnu::always_inline]] static inline void read_chunk(const void *data, size_t size,
                                                     size_t stream_count)
{
    enum { LINE_WORDS = CACHE_LINE_SIZE / sizeof(uint64_t) };
    const uint64_t *words = data;
    size_t begin = get_chunk_offset(size, omp_get_thread_num()) / sizeof *words;
    size_t end = get_chunk_offset(size, omp_get_thread_num() + 1) / sizeof *words;
    size_t part_length = (end - begin) / stream_count / LINE_WORDS * LINE_WORDS;
    uint64_t lanes[LINE_WORDS] = {}, bits = 0;
    for (size_t i = begin; i < begin + part_length; i += LINE_WORDS)
        for (size_t stream = 0; stream < stream_count; stream++)
#pragma omp simd
            for (size_t lane = 0; lane < LINE_WORDS; lane++)
                lanes[lane] ^= words[i + stream * part_length + lane];
    for (size_t lane = 0; lane < LINE_WORDS; lane++)
        bits ^= lanes[lane];
    for (size_t i = begin + stream_count * part_length; i < end; i++)
        bits ^= words[i];
    __asm__ volatile("" : : "r"(bits));
}

#define READ_PEER(name, stream_count)                                                              \
    PEER(name)                                                                                     \
    {                                                                                              \
        _Pragma("omp parallel")                                                                    \
        {                                                                                          \
            read_chunk(job->in, job->in_size, stream_count);                                       \
            read_chunk(job->in2, job->in2_size, stream_count);                                     \
        }                                                                                          \
    }

READ_PEER(read_one_stream, 1)
READ_PEER(read_two_streams, 2)
READ_PEER(read_four_streams, 4)

PEER(copy_input)
{
    size_t size = job->in_size < job->out_size ? job->in_size : job->out_size;
#pragma omp parallel
    {
        size_t begin = get_chunk_offset(size, omp_get_thread_num());
        size_t end = get_chunk_offset(size, omp_get_thread_num() + 1);
        memcpy((char *)job->out + begin, (const char *)job->in + begin, end - begin);
    }
}
