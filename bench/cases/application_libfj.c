/* The applications of peers/application_openmp.cpp, in libfj. A failed call shows as a wrong
 * result. */
#include "application.h"

#define PER_ROW FJ_OPTS(.flags = FJ_PER_ROW)
#define PER_COLUMN FJ_OPTS(.flags = FJ_PER_COLUMN)
#define PACKED_2D(data, rows, columns) FJ_ARRAY_2D(data, rows, columns, columns)

void analyze_signal(bench_job *job)
{
    const signal_data d = *(const signal_data *)begin_phases(job);
    fj_reduce(PACKED_2D(d.pcm, SAMPLE_COUNT, CHANNEL_COUNT), FJ_MEAN,
              FJ_ARRAY(d.channel_means, CHANNEL_COUNT), PER_COLUMN);
    end_phase(job, "channel means");

    FJ_FOR(i, 0, PADDED_SAMPLE_COUNT, (d),
           d.mono[i] = mix_channels(d.pcm + i * CHANNEL_COUNT, d.channel_means));
    end_phase(job, "downmix");

    FJ_FOR(i, 0, SAMPLE_COUNT, (d), d.filtered[i] = apply_taps(d.mono + i, d.taps));
    end_phase(job, "FIR filter");

    fj_array frames = PACKED_2D(d.filtered, FRAME_COUNT, FRAME_LENGTH);
    fj_reduce(frames, FJ_MAX, FJ_ARRAY(d.peaks, FRAME_COUNT), PER_ROW);
    end_phase(job, "frame peaks");

    fj_quantiles(frames, (double[]){0.5}, 1, d.medians, PER_ROW);
    end_phase(job, "frame medians");

    FJ_FOR(frame, 0, FRAME_COUNT, (d), {
        const float *x = d.filtered + frame * FRAME_LENGTH;
        for (size_t lag = 0; lag < LAG_COUNT; lag++)
            fj_dot(FJ_ARRAY(x, FRAME_LENGTH - lag), FJ_ARRAY(x + lag, FRAME_LENGTH - lag),
                   FJ_SCALAR(&d.correlations[frame * LAG_COUNT + lag]), nullptr);
    });
    end_phase(job, "autocorrelation");

    FJ_FOR(i, 0, SAMPLE_COUNT, (d), d.energy[i] = (double)d.filtered[i] * d.filtered[i]);
    fj_scan(FJ_ARRAY(d.energy, SAMPLE_COUNT), FJ_SUM, FJ_ARRAY(d.energy, SAMPLE_COUNT), nullptr);
    end_phase(job, "cumulative energy");

    size_t crossing_count;
    FJ_FOR(i, 0, SAMPLE_COUNT, (d), d.is_crossing[i] = (d.mono[i] < 0) != (d.mono[i + 1] < 0));
    fj_find_nonzero(FJ_ARRAY(d.is_crossing, SAMPLE_COUNT), FJ_ARRAY(d.crossings, SAMPLE_COUNT),
                    &crossing_count, nullptr);
    end_phase(job, "zero crossings");
}

void analyze_reads(bench_job *job)
{
    const genomics_data d = *(const genomics_data *)begin_phases(job);
    fj_array qualities = PACKED_2D(d.qualities, READ_COUNT, READ_LENGTH);
    fj_reduce(qualities, FJ_MEAN, FJ_ARRAY(d.cycle_means, READ_LENGTH), PER_COLUMN);
    end_phase(job, "quality by cycle");

    fj_reduce(qualities, FJ_SUM, FJ_ARRAY(d.read_qualities, READ_COUNT), PER_ROW);
    end_phase(job, "quality by read");

    FJ_FOR(read, 0, READ_COUNT, (d),
           encode_kmers(d.bases + read * READ_LENGTH, d.kmers + read * KMERS_PER_READ));
    end_phase(job, "encode k-mers");

    size_t unique_count;
    fj_find_unique(FJ_ARRAY(d.kmers, KMER_COUNT), FJ_ARRAY(d.unique_kmers, KMER_COUNT),
                   d.kmer_counts, &unique_count, nullptr);
    end_phase(job, "count k-mers");

    fj_array sorted_starts = FJ_ARRAY(d.sorted_starts, READ_COUNT);
    memcpy(d.sorted_starts, d.starts, READ_COUNT * sizeof *d.starts);
    fj_sort(sorted_starts, nullptr);
    end_phase(job, "sort alignments");

    fj_search_sorted(sorted_starts, FJ_ARRAY(d.sites, SITE_COUNT),
                     FJ_ARRAY(d.site_ranks, SITE_COUNT), nullptr);
    end_phase(job, "locate sites");

    fj_array depths = FJ_ARRAY(d.depths, GENOME_LENGTH);
    FJ_FOR(i, 0, GENOME_LENGTH, (d), d.depths[i] = 0);
    for (size_t read = 0; read < READ_COUNT; read++) {
        d.depths[d.sorted_starts[read]]++;
        d.depths[d.sorted_starts[read] + READ_LENGTH]--;
    }
    fj_scan(depths, FJ_SUM, depths, nullptr);
    end_phase(job, "coverage");

    fj_histogram(depths, fj_bins_index(MAX_DEPTH + 1), d.depth_counts, nullptr,
                 FJ_OPTS(.flags = FJ_CLAMP));
    end_phase(job, "depth histogram");
}

void analyze_trades(bench_job *job)
{
    const finance_data d = *(const finance_data *)begin_phases(job);
    fj_array symbols = FJ_FIELD(d.trades, TRADE_COUNT, symbol);
    fj_array prices = FJ_FIELD(d.trades, TRADE_COUNT, price);
    fj_array quantities = FJ_FIELD(d.trades, TRADE_COUNT, quantity);
    fj_group_by(symbols, quantities, FJ_SUM, FJ_ARRAY(d.net_quantities, SYMBOL_COUNT), nullptr);
    fj_group_by(symbols, prices, FJ_MAX, FJ_ARRAY(d.highs, SYMBOL_COUNT), nullptr);
    end_phase(job, "totals by symbol");

    fj_array offsets = FJ_ARRAY(d.offsets, SYMBOL_COUNT + 1);
    fj_partition_records(symbols, d.trades, sizeof(trade), d.grouped, offsets, nullptr);
    end_phase(job, "partition by symbol");

    fj_scan_segments(FJ_FIELD(d.grouped, TRADE_COUNT, quantity), offsets, FJ_SUM,
                     FJ_ARRAY(d.positions, TRADE_COUNT), nullptr);
    end_phase(job, "running positions");

    fj_array quote_indices = FJ_ARRAY(d.quote_indices, TRADE_COUNT);
    fj_search_sorted(FJ_ARRAY(d.quote_times + 1, QUOTE_COUNT - 1),
                     FJ_FIELD(d.trades, TRADE_COUNT, time), quote_indices,
                     FJ_OPTS(.flags = FJ_UPPER_BOUND));
    fj_gather_values(FJ_ARRAY(d.quotes, QUOTE_COUNT), quote_indices,
                     FJ_ARRAY(d.trade_quotes, TRADE_COUNT), nullptr);
    end_phase(job, "as-of join");

    fj_top_k(quantities, FJ_ARRAY(d.largest, LARGEST_COUNT), nullptr);
    end_phase(job, "largest trades");

    FJ_FOR(portfolio, 0, PORTFOLIO_COUNT, (d), {
        double values[DAY_COUNT], peaks[DAY_COUNT], drawdown = 0;
        fj_scan(FJ_ARRAY(d.profits + portfolio * DAY_COUNT, DAY_COUNT), FJ_SUM,
                FJ_ARRAY(values, DAY_COUNT), nullptr);
        fj_scan(FJ_ARRAY(values, DAY_COUNT), FJ_MAX, FJ_ARRAY(peaks, DAY_COUNT), nullptr);
        FJ_FOR_REDUCE(day, 0, DAY_COUNT, (values, peaks), ((max, drawdown)), {
            double loss = peaks[day] - values[day];
            drawdown = loss > drawdown ? loss : drawdown;
        });
        d.drawdowns[portfolio] = drawdown;
    });
    end_phase(job, "drawdowns");

    fj_quantiles(PACKED_2D(d.profits, PORTFOLIO_COUNT, DAY_COUNT), (double[]){0.01}, 1,
                 d.values_at_risk, PER_ROW);
    end_phase(job, "value at risk");
}

void simulate_heat(bench_job *job)
{
    const mesh_data d = *(const mesh_data *)begin_phases(job);
    fj_reduce(PACKED_2D(d.points, VERTEX_COUNT, 3), FJ_MIN, FJ_ARRAY(d.bounds, 3), PER_COLUMN);
    fj_reduce(PACKED_2D(d.points, VERTEX_COUNT, 3), FJ_MAX, FJ_ARRAY(d.bounds + 3, 3), PER_COLUMN);
    end_phase(job, "bounding box");

    FJ_FOR(triangle, 0, TRIANGLE_COUNT, (d), share_area(&d, triangle));
    end_phase(job, "areas");

    fj_array corners = FJ_ARRAY(d.corners, CORNER_COUNT);
    fj_group_by(corners, FJ_ARRAY(d.corner_areas, CORNER_COUNT), FJ_SUM,
                FJ_ARRAY(d.masses, VERTEX_COUNT), nullptr);
    end_phase(job, "lumped masses");

    fj_array offsets = FJ_ARRAY(d.offsets, VERTEX_COUNT + 1);
    fj_partition_records(corners, d.next_corners, sizeof(uint32_t), d.neighbors, offsets, nullptr);
    end_phase(job, "adjacency");

    fj_sort_segments(FJ_ARRAY(d.neighbors, CORNER_COUNT), offsets, nullptr);
    end_phase(job, "sort neighbors");

    FJ_FOR(vertex, 0, VERTEX_COUNT, (d), d.temperatures[0][vertex] = d.points[3 * vertex + 2]);
    for (size_t step = 0; step < STEP_COUNT; step++) {
        double *current = d.temperatures[step % 2], *next = d.temperatures[1 - step % 2];
        double residual = 0, flux = 0;
        FJ_FOR_REDUCE(vertex, 0, VERTEX_COUNT, (d, current, next), ((max, residual)), {
            double change = diffuse_heat(&d, current, next, vertex);
            residual = change > residual ? change : residual;
        });
        FJ_FOR_REDUCE(k, 0, BOUNDARY_COUNT, (d, next), ((sum, flux)), {
            flux += next[d.boundary[k]];
            next[d.boundary[k]] = 0;
        });
        d.residuals[step] = residual;
        d.fluxes[step] = flux;
    }
    end_phase(job, "time steps");
}

static int add_gradients(double *gradient, size_t begin, size_t end, void *ctx)
{
    const learning_data d = *(const learning_data *)ctx;
    for (size_t row = begin; row < end; row++)
        add_gradient(&d, row, gradient);
    return FJ_OK;
}

void train_model(bench_job *job)
{
    learning_data d = *(const learning_data *)begin_phases(job);
    fj_array features = PACKED_2D(d.features, ROW_COUNT, FEATURE_COUNT);
    fj_reduce(features, FJ_MEAN, FJ_ARRAY(d.means, FEATURE_COUNT), PER_COLUMN);
    fj_reduce(features, FJ_VAR_POP, FJ_ARRAY(d.variances, FEATURE_COUNT), PER_COLUMN);
    end_phase(job, "feature moments");

    float shifts[FEATURE_COUNT], scales[FEATURE_COUNT];
    compute_scales(&d, shifts, scales);
    FJ_FOR_2D(row, 0, ROW_COUNT, f, 0, FEATURE_COUNT, (d, shifts, scales), {
        size_t i = row * FEATURE_COUNT + f;
        d.standardized[i] = (d.features[i] - shifts[f]) * scales[f];
    });
    end_phase(job, "standardize");

    memset(d.weights, 0, FEATURE_COUNT * sizeof *d.weights);
    for (size_t first = 0; first < ROW_COUNT; first += BATCH_LENGTH) {
        double gradient[FEATURE_COUNT];
        fj_sum_array_with(first, first + BATCH_LENGTH, add_gradients, &d, gradient, FEATURE_COUNT,
                          nullptr);
        update_weights(d.weights, gradient);
    }
    end_phase(job, "minibatch descent");

    for (size_t f = 0; f < SPLIT_FEATURE_COUNT; f++)
        fj_histogram_weighted(
            FJ_STRIDED(d.features + f, ROW_COUNT, FEATURE_COUNT), FJ_ARRAY(d.residuals, ROW_COUNT),
            fj_bins_uniform(SPLIT_BIN_COUNT, 0, SPLIT_BIN_COUNT),
            d.split_sums + f * SPLIT_BIN_COUNT, nullptr, FJ_OPTS(.flags = FJ_CLAMP));
    end_phase(job, "split histograms");

    fj_array predictions = FJ_ARRAY(d.predictions, ROW_COUNT);
    fj_reduce(PACKED_2D(d.logits, ROW_COUNT, CLASS_COUNT), FJ_ARGMAX, predictions, PER_ROW);
    end_phase(job, "predicted classes");

    fj_histogram_2d(FJ_ARRAY(d.labels, ROW_COUNT), predictions, fj_bins_index(CLASS_COUNT),
                    fj_bins_index(CLASS_COUNT), d.confusion, nullptr, nullptr);
    end_phase(job, "confusion matrix");

    fj_argsort(FJ_STRIDED(d.logits, ROW_COUNT, CLASS_COUNT), FJ_ARRAY(d.ranking, ROW_COUNT),
               nullptr);
    end_phase(job, "rank scores");
}
