drivers += files('accumulate/accumulators.c', 'binning/bin_mapper.c', 'binning/bins.c', 'blocks.c', 'accumulate/count.c', 'accumulate/count_large.c',
  'fit.c', 'accumulate/reduce_by_key.c', 'accumulate/reduce_by_key_ordered.c', 'binning/guide_table.c', 'group_by.c', 'histogram.c', 'kernels.c',
  'accumulate/partition.c', 'binning/source.c', 'tables.c')
templates += [
  {'source': files('kernels/convert_tmpl.c'), 'types': kernel_types},
  {'source': files('kernels/bin_index_tmpl.c', 'kernels/partition_tmpl.c', 'kernels/sentinel_tmpl.c'), 'types': ['u32']},
  {'source': files('kernels/count_pairs_tmpl.c'), 'types': ['u32'], 'tiers': ['baseline']},
  {'source': files('kernels/count_one_hot_tmpl.c'), 'types': ['u32'], 'tiers': ['avx2']},
  {'source': files('kernels/count_planes_tmpl.c'), 'types': ['u32'], 'tiers': ['avx512']},
]
