// The applications in plain C++ with OpenMP directives. Loops are fused where one pass suffices.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "application_workloads.h"

// Clang does not vectorize every `omp simd` loop that GCC does.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

namespace
{

size_t get_chunk_count([[maybe_unused]] const bench_job *job)
{
#ifdef _OPENMP
    return job->threads;
#else
    return 1;
#endif
}

// Calls body(chunk, begin, end) for equal chunks of [0, n), one on each thread.
void for_each_chunk(size_t chunk_count, size_t n, auto body)
{
#pragma omp parallel for firstprivate(body)
    for (size_t chunk = 0; chunk < chunk_count; chunk++)
        body(chunk, n * chunk / chunk_count, n * (chunk + 1) / chunk_count);
}

// A stable counting sort, with a table for each chunk. `offsets` may be null.
template <typename T>
void partition_by_key(size_t chunk_count, const T *in, size_t n, auto get_key, size_t key_count,
                      T *out, uint32_t *offsets)
{
    std::vector<uint32_t> tables(chunk_count * key_count);
    for_each_chunk(chunk_count, n,
                   [=, all = tables.data()](size_t chunk, size_t begin, size_t end) {
                       for (size_t i = begin; i < end; i++)
                           all[chunk * key_count + get_key(i)]++;
                   });
    uint32_t total = 0;
    for (size_t key = 0; key < key_count; key++)
        for (size_t chunk = 0; chunk < chunk_count; chunk++)
            total += std::exchange(tables[chunk * key_count + key], total);
    if (offsets)
        *std::copy_n(tables.data(), key_count, offsets) = total;
    for_each_chunk(chunk_count, n,
                   [=, all = tables.data()](size_t chunk, size_t begin, size_t end) {
                       for (size_t i = begin; i < end; i++)
                           out[all[chunk * key_count + get_key(i)]++] = in[i];
                   });
}

// An LSD radix sort of bits [low_bit, high_bit). Passes write `first` and `second` in turn, and
// the last one written is returned.
template <typename T>
T *sort_by_radix(size_t chunk_count, const T *in, size_t n, int low_bit, int high_bit, T *first,
                 T *second)
{
    for (int bit = low_bit; bit < high_bit; bit += 11) {
        auto get_digit = [=](size_t i) { return in[i] >> bit & 2047; };
        partition_by_key(chunk_count, in, n, get_digit, 2048, first, nullptr);
        in = first;
        std::swap(first, second);
    }
    return second;
}

template <size_t length, typename T> double select_quantile(const T *values, double quantile)
{
    std::array<T, length> copy;
    std::copy_n(values, length, copy.begin());
    double rank = quantile * (length - 1);
    auto lower = copy.begin() + static_cast<ptrdiff_t>(rank);
    std::ranges::nth_element(copy, lower);
    return std::lerp(*lower, *std::min_element(lower + 1, copy.end()), rank - std::floor(rank));
}

// The column means of a packed matrix of 8-bit or 16-bit integers.
template <size_t column_count, typename T>
void average_columns(const T *values, size_t row_count, double *means)
{
    int64_t sums[column_count] = {};
#pragma omp parallel for reduction(+ : sums)
    for (size_t first = 0; first < row_count; first += 1024) {
        int32_t partial[column_count] = {};
        for (size_t row = first; row < std::min(row_count, first + 1024); row++)
            for (size_t c = 0; c < column_count; c++)
                partial[c] += values[row * column_count + c];
        for (size_t c = 0; c < column_count; c++)
            sums[c] += partial[c];
    }
    for (size_t c = 0; c < column_count; c++)
        means[c] = static_cast<double>(sums[c]) / static_cast<double>(row_count);
}

// Reduce-then-scan: writes the inclusive sums of get_value(i).
template <typename T> void scan_values(size_t chunk_count, size_t n, auto get_value, T *out)
{
    std::vector<T> starts(chunk_count);
    for_each_chunk(chunk_count, n, [&](size_t chunk, size_t begin, size_t end) {
        if (chunk + 1 == chunk_count)
            return;
        T total = 0;
#pragma omp simd reduction(+ : total)
        for (size_t i = begin; i < end; i++)
            total += get_value(i);
        starts[chunk + 1] = total;
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for_each_chunk(chunk_count, n, [=, &starts](size_t chunk, size_t begin, size_t end) {
        T total = starts[chunk];
        for (size_t i = begin; i < end; i++)
            out[i] = total += get_value(i);
    });
}

// Calls emit(rank, i) for each i that is selected, and returns their count. It is branchless:
// emit also runs for other indices, and the next selected one overwrites its output.
size_t compact_indices(size_t chunk_count, size_t n, auto is_selected, auto emit)
{
    std::vector<size_t> starts(chunk_count + 1);
    for_each_chunk(chunk_count, n, [=, &starts](size_t chunk, size_t begin, size_t end) {
        uint32_t count = 0;
        for (size_t i = begin; i < end; i++)
            count += is_selected(i);
        starts[chunk + 1] = count;
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for_each_chunk(chunk_count, n, [=, &starts](size_t chunk, size_t i, size_t) {
        for (size_t rank = starts[chunk], end = starts[chunk + 1]; rank < end; i++) {
            emit(rank, i);
            rank += is_selected(i);
        }
    });
    return starts.back();
}

} // namespace

PEER(analyze_signal)
{
    const auto d = *static_cast<const signal_data *>(begin_phases(job));
    size_t chunk_count = get_chunk_count(job);
    average_columns<CHANNEL_COUNT>(d.pcm, SAMPLE_COUNT, d.channel_means);
    end_phase(job, "channel means");

#pragma omp parallel for simd firstprivate(d)
    for (size_t i = 0; i < PADDED_SAMPLE_COUNT; i++)
        d.mono[i] = mix_channels(d.pcm + i * CHANNEL_COUNT, d.channel_means);
    end_phase(job, "downmix");

#pragma omp parallel for simd firstprivate(d)
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        d.filtered[i] = apply_taps(d.mono + i, d.taps);
    end_phase(job, "FIR filter");

#pragma omp parallel for
    for (size_t frame = 0; frame < FRAME_COUNT; frame++) {
        const float *x = d.filtered + frame * FRAME_LENGTH;
        float peak = -INFINITY;
#pragma omp simd reduction(max : peak)
        for (size_t i = 0; i < FRAME_LENGTH; i++)
            peak = x[i] > peak ? x[i] : peak;
        d.peaks[frame] = peak;
    }
    end_phase(job, "frame peaks");

#pragma omp parallel for
    for (size_t frame = 0; frame < FRAME_COUNT; frame++)
        d.medians[frame] = select_quantile<FRAME_LENGTH>(d.filtered + frame * FRAME_LENGTH, 0.5);
    end_phase(job, "frame medians");

#pragma omp parallel for
    for (size_t frame = 0; frame < FRAME_COUNT; frame++)
        for (size_t lag = 0; lag < LAG_COUNT; lag++) {
            const float *x = d.filtered + frame * FRAME_LENGTH;
            float total = 0;
#pragma omp simd reduction(+ : total)
            for (size_t i = 0; i < FRAME_LENGTH - lag; i++)
                total += x[i] * x[i + lag];
            d.correlations[frame * LAG_COUNT + lag] = total;
        }
    end_phase(job, "autocorrelation");

    auto get_power = [x = d.filtered](size_t i) { return static_cast<double>(x[i]) * x[i]; };
    scan_values(chunk_count, SAMPLE_COUNT, get_power, d.energy);
    end_phase(job, "cumulative energy");

    compact_indices(
        chunk_count, SAMPLE_COUNT, [x = d.mono](size_t i) { return (x[i] < 0) != (x[i + 1] < 0); },
        [=](size_t rank, size_t i) { d.crossings[rank] = static_cast<uint32_t>(i); });
    end_phase(job, "zero crossings");
}

PEER(analyze_reads)
{
    const auto d = *static_cast<const genomics_data *>(begin_phases(job));
    size_t chunk_count = get_chunk_count(job);
    average_columns<READ_LENGTH>(d.qualities, READ_COUNT, d.cycle_means);
    end_phase(job, "quality by cycle");

#pragma omp parallel for
    for (size_t read = 0; read < READ_COUNT; read++) {
        const uint8_t *row = d.qualities + read * READ_LENGTH;
        d.read_qualities[read] = std::accumulate(row, row + READ_LENGTH, 0U);
    }
    end_phase(job, "quality by read");

#pragma omp parallel for
    for (size_t read = 0; read < READ_COUNT; read++)
        encode_kmers(d.bases + read * READ_LENGTH, d.kmers + read * KMERS_PER_READ);
    end_phase(job, "encode k-mers");

    uint64_t *run_ends = d.scratch;
    const uint64_t *sorted = sort_by_radix(chunk_count, d.kmers, KMER_COUNT, 0, 2 * KMER_LENGTH,
                                           run_ends, d.scratch + KMER_COUNT);
    d.scratch[2 * KMER_COUNT] = UINT64_MAX; // a sentinel after `sorted`
    size_t unique_count = compact_indices(
        chunk_count, KMER_COUNT, [=](size_t i) { return sorted[i] != sorted[i + 1]; },
        [=](size_t rank, size_t i) { run_ends[rank] = i + 1, d.unique_kmers[rank] = sorted[i]; });
    d.kmer_counts[0] = run_ends[0];
#pragma omp parallel for simd
    for (size_t rank = 1; rank < unique_count; rank++)
        d.kmer_counts[rank] = run_ends[rank] - run_ends[rank - 1];
    end_phase(job, "count k-mers");

    std::vector<uint32_t> buffer(READ_COUNT);
    sort_by_radix(chunk_count, d.starts, READ_COUNT, 0, 20, buffer.data(), d.sorted_starts);
    end_phase(job, "sort alignments");

#pragma omp parallel for firstprivate(d)
    for (size_t site = 0; site < SITE_COUNT; site++) {
        size_t rank = 0;
        for (size_t length = READ_COUNT; length > 1; length -= length / 2)
            rank += (d.sorted_starts[rank + length / 2 - 1] < d.sites[site]) * (length / 2);
        d.site_ranks[site] = static_cast<uint32_t>(rank + (d.sorted_starts[rank] < d.sites[site]));
    }
    end_phase(job, "locate sites");

#pragma omp parallel for simd
    for (size_t i = 0; i < GENOME_LENGTH; i++)
        d.depths[i] = 0;
    for (size_t read = 0; read < READ_COUNT; read++) {
        d.depths[d.sorted_starts[read]]++;
        d.depths[d.sorted_starts[read] + READ_LENGTH]--;
    }
    scan_values(chunk_count, GENOME_LENGTH, [=](size_t i) { return d.depths[i]; }, d.depths);
    end_phase(job, "coverage");

    // Adjacent depths are mostly equal, so four replicas shorten the dependency chains.
    uint32_t counts[4 * (MAX_DEPTH + 1)] = {};
#pragma omp parallel for reduction(+ : counts)
    for (size_t i = 0; i < GENOME_LENGTH; i++)
        counts[4 * static_cast<size_t>(std::min<int>(d.depths[i], MAX_DEPTH)) + i % 4]++;
    for (size_t depth = 0; depth <= MAX_DEPTH; depth++)
        d.depth_counts[depth] = std::accumulate(counts + 4 * depth, counts + 4 * depth + 4, 0U);
    end_phase(job, "depth histogram");
}

PEER(analyze_trades)
{
    const auto d = *static_cast<const finance_data *>(begin_phases(job));
    size_t chunk_count = get_chunk_count(job);
    int64_t net_quantities[SYMBOL_COUNT] = {};
    double highs[SYMBOL_COUNT] = {};
#pragma omp parallel for reduction(+ : net_quantities) reduction(max : highs)
    for (size_t i = 0; i < TRADE_COUNT; i++) {
        net_quantities[d.trades[i].symbol] += d.trades[i].quantity;
        highs[d.trades[i].symbol] = std::max(highs[d.trades[i].symbol], d.trades[i].price);
    }
    std::ranges::copy(net_quantities, d.net_quantities);
    std::ranges::copy(highs, d.highs);
    end_phase(job, "totals by symbol");

    auto get_symbol = [trades = d.trades](size_t i) { return trades[i].symbol; };
    partition_by_key(chunk_count, d.trades, TRADE_COUNT, get_symbol, SYMBOL_COUNT, d.grouped,
                     d.offsets);
    end_phase(job, "partition by symbol");

#pragma omp parallel for schedule(dynamic, 16)
    for (size_t symbol = 0; symbol < SYMBOL_COUNT; symbol++) {
        int64_t position = 0;
        for (size_t i = d.offsets[symbol]; i < d.offsets[symbol + 1]; i++)
            d.positions[i] = position += d.grouped[i].quantity;
    }
    end_phase(job, "running positions");

    // Both sides are in time order, so each chunk is a merge.
    for_each_chunk(chunk_count, TRADE_COUNT, [=](size_t, size_t begin, size_t end) {
        std::span times(d.quote_times + 1, QUOTE_COUNT - 1);
        size_t quote = std::ranges::upper_bound(times, d.trades[begin].time) - times.begin();
        for (size_t i = begin; i < end; i++) {
            while (quote < times.size() && times[quote] <= d.trades[i].time)
                quote++;
            d.trade_quotes[i] = d.quotes[quote];
        }
    });
    end_phase(job, "as-of join");

    // A max-heap of (-quantity, index) for each chunk.
    std::vector<std::pair<int32_t, uint32_t>> best(chunk_count * LARGEST_COUNT, {INT32_MAX, 0});
    for_each_chunk(chunk_count, TRADE_COUNT, [=, &best](size_t chunk, size_t begin, size_t end) {
        std::span heap(&best[chunk * LARGEST_COUNT], LARGEST_COUNT);
        for (size_t i = begin; i < end; i++)
            if (-d.trades[i].quantity < heap[0].first) {
                std::ranges::pop_heap(heap);
                heap.back() = {-d.trades[i].quantity, i};
                std::ranges::push_heap(heap);
            }
    });
    std::ranges::sort(best);
    for (size_t k = 0; k < LARGEST_COUNT; k++)
        d.largest[k] = best[k].second;
    end_phase(job, "largest trades");

#pragma omp parallel for
    for (size_t portfolio = 0; portfolio < PORTFOLIO_COUNT; portfolio++) {
        double value = 0, peak = -INFINITY, drawdown = 0;
        for (double profit : std::span(d.profits + portfolio * DAY_COUNT, DAY_COUNT)) {
            value += profit;
            peak = std::max(peak, value);
            drawdown = std::max(drawdown, peak - value);
        }
        d.drawdowns[portfolio] = drawdown;
    }
    end_phase(job, "drawdowns");

#pragma omp parallel for
    for (size_t portfolio = 0; portfolio < PORTFOLIO_COUNT; portfolio++)
        d.values_at_risk[portfolio] =
            select_quantile<DAY_COUNT>(d.profits + portfolio * DAY_COUNT, 0.01);
    end_phase(job, "value at risk");
}

PEER(simulate_heat)
{
    const auto d = *static_cast<const mesh_data *>(begin_phases(job));
    double low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY};
#pragma omp parallel for reduction(min : low) reduction(max : high)
    for (size_t vertex = 0; vertex < VERTEX_COUNT; vertex++)
        for (size_t axis = 0; axis < 3; axis++) {
            low[axis] = std::min(low[axis], d.points[3 * vertex + axis]);
            high[axis] = std::max(high[axis], d.points[3 * vertex + axis]);
        }
    std::ranges::copy(high, std::ranges::copy(low, d.bounds).out);
    end_phase(job, "bounding box");

#pragma omp parallel for firstprivate(d)
    for (size_t triangle = 0; triangle < TRIANGLE_COUNT; triangle++)
        share_area(&d, triangle);
    end_phase(job, "areas");

    double *masses = d.masses;
    std::fill_n(masses, VERTEX_COUNT, 0);
#pragma omp parallel for reduction(+ : masses[ : VERTEX_COUNT])
    for (size_t i = 0; i < CORNER_COUNT; i++)
        masses[d.corners[i]] += d.corner_areas[i];
    end_phase(job, "lumped masses");

    partition_by_key(
        get_chunk_count(job), d.next_corners, CORNER_COUNT,
        [corners = d.corners](size_t i) { return corners[i]; }, VERTEX_COUNT, d.neighbors,
        d.offsets);
    end_phase(job, "adjacency");

#pragma omp parallel for
    for (size_t vertex = 0; vertex < VERTEX_COUNT; vertex++)
        std::sort(d.neighbors + d.offsets[vertex], d.neighbors + d.offsets[vertex + 1]);
    end_phase(job, "sort neighbors");

#pragma omp parallel for
    for (size_t vertex = 0; vertex < VERTEX_COUNT; vertex++)
        d.temperatures[0][vertex] = d.points[3 * vertex + 2];
    for (size_t step = 0; step < STEP_COUNT; step++) {
        double *current = d.temperatures[step % 2], *next = d.temperatures[1 - step % 2];
        double residual = 0, flux = 0;
#pragma omp parallel for reduction(max : residual) firstprivate(d)
        for (size_t vertex = 0; vertex < VERTEX_COUNT; vertex++)
            residual = std::max(residual, diffuse_heat(&d, current, next, vertex));
        for (uint32_t vertex : std::span(d.boundary, BOUNDARY_COUNT))
            flux += std::exchange(next[vertex], 0);
        d.residuals[step] = residual;
        d.fluxes[step] = flux;
    }
    end_phase(job, "time steps");
}

PEER(train_model)
{
    const auto d = *static_cast<const learning_data *>(begin_phases(job));
    // Shifting by the first row makes the one-pass variance accurate.
    double sums[FEATURE_COUNT] = {}, squares[FEATURE_COUNT] = {}, origin[FEATURE_COUNT];
    std::copy_n(d.features, FEATURE_COUNT, origin);
#pragma omp parallel for reduction(+ : sums, squares) firstprivate(origin)
    for (size_t row = 0; row < ROW_COUNT; row++)
        for (size_t f = 0; f < FEATURE_COUNT; f++) {
            double deviation = d.features[row * FEATURE_COUNT + f] - origin[f];
            sums[f] += deviation;
            squares[f] += deviation * deviation;
        }
    for (size_t f = 0; f < FEATURE_COUNT; f++) {
        double mean = sums[f] / double{ROW_COUNT};
        d.means[f] = origin[f] + mean;
        d.variances[f] = squares[f] / double{ROW_COUNT} - mean * mean;
    }
    end_phase(job, "feature moments");

    float shifts[FEATURE_COUNT], scales[FEATURE_COUNT];
    compute_scales(&d, shifts, scales);
#pragma omp parallel for firstprivate(d, shifts, scales)
    for (size_t row = 0; row < ROW_COUNT; row++)
        for (size_t f = 0, i = row * FEATURE_COUNT; f < FEATURE_COUNT; f++, i++)
            d.standardized[i] = (d.features[i] - shifts[f]) * scales[f];
    end_phase(job, "standardize");

    std::fill_n(d.weights, FEATURE_COUNT, 0);
    for (size_t first = 0; first < ROW_COUNT; first += BATCH_LENGTH) {
        double gradient[FEATURE_COUNT] = {};
#pragma omp parallel for reduction(+ : gradient) firstprivate(d)
        for (size_t row = first; row < first + BATCH_LENGTH; row++)
            add_gradient(&d, row, gradient);
        update_weights(d.weights, gradient);
    }
    end_phase(job, "minibatch descent");

    double split_sums[size_t{SPLIT_FEATURE_COUNT} * SPLIT_BIN_COUNT] = {};
#pragma omp parallel for reduction(+ : split_sums)
    for (size_t row = 0; row < ROW_COUNT; row++)
        for (size_t f = 0; f < SPLIT_FEATURE_COUNT; f++) {
            int bin = static_cast<int>(d.features[row * FEATURE_COUNT + f]);
            split_sums[f * SPLIT_BIN_COUNT + std::clamp(bin, 0, SPLIT_BIN_COUNT - 1)] +=
                d.residuals[row];
        }
    std::ranges::copy(split_sums, d.split_sums);
    end_phase(job, "split histograms");

#pragma omp parallel for firstprivate(d)
    for (size_t row = 0; row < ROW_COUNT; row++) {
        const float *logits = d.logits + row * CLASS_COUNT;
        float max_logit = logits[0];
        int best = 0;
        for (int k = 1; k < CLASS_COUNT; k++) {
            best = std::max(best, k * (logits[k] > max_logit));
            max_logit = std::max(max_logit, logits[k]);
        }
        d.predictions[row] = static_cast<uint8_t>(best);
    }
    end_phase(job, "predicted classes");

    uint64_t confusion[CLASS_COUNT * CLASS_COUNT] = {};
#pragma omp parallel for reduction(+ : confusion)
    for (size_t row = 0; row < ROW_COUNT; row++)
        confusion[d.labels[row] * CLASS_COUNT + d.predictions[row]]++;
    std::ranges::copy(confusion, d.confusion);
    end_phase(job, "confusion matrix");

#pragma omp parallel for simd
    for (size_t row = 0; row < ROW_COUNT; row++) {
        auto bits = std::bit_cast<uint32_t>(d.logits[row * CLASS_COUNT]);
        d.scratch[row] = uint64_t{bits ^ (-(bits >> 31) | 1U << 31)} << 32 | row;
    }
    const uint64_t *sorted = sort_by_radix(get_chunk_count(job), d.scratch, ROW_COUNT, 32, 64,
                                           d.scratch + ROW_COUNT, d.scratch);
#pragma omp parallel for simd
    for (size_t row = 0; row < ROW_COUNT; row++)
        d.ranking[row] = static_cast<uint32_t>(sorted[row]);
    end_phase(job, "rank scores");
}
