drivers += files('chain.c', 'filter.c', 'find.c', 'look_back.c', 'region.c', 'scan.c', 'scan_with.c',
                 'schedule.c', 'segmented.c', 'start.c',
                 'kernels/extended_sum.c', 'kernels/stream_fence.c', 'kernels/wide.c')

# Signed integers use the kernels of the unsigned type of their width.
templates += [
  {'source': files('kernels/exact_tmpl.c'), 'types': unsigned_types + float_types},
  {'source': files('kernels/filter_tmpl.c'), 'types': unsigned_types},
  {'source': files('kernels/float_product_tmpl.c'), 'types': float_types},
  {'source': files('kernels/float_sum_tmpl.c'), 'types': float_types},
]
