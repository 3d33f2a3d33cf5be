drivers += files('../common/exact_sum.c', '../common/tree_reduction.c', 'bitwise.c', 'describe.c',
                 'dot.c', 'exact.c', 'extreme.c', 'product.c', 'reduce.c', 'reduce_with.c',
                 'results.c', 'retry.c', 'segmented.c', 'sum.c', 'tiling.c', 'traversal.c', 'variance.c')
templates += [
  {'source': files('kernels/bitwise_tmpl.c'), 'types': unsigned_types},
  {'source': files('kernels/extreme_tmpl.c'), 'types': kernel_types},
  {'source': files('kernels/integer_tmpl.c'), 'types': integer_types},
  {'source': files('kernels/exact_sum_tmpl.c'), 'types': float_types},
  {'source': files('kernels/float_tmpl.c', 'kernels/float_product_tmpl.c'), 'types': float_types},
]
