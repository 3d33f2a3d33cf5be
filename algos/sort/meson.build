drivers += files(
  'comparison/merge.c',
  'comparison/sort_with.c',
  'indirect/argsort.c',
  'indirect/index_output.c',
  'indirect/packed_key_sort.c',
  'indirect/permute.c',
  'indirect/weak_order_key.c',
  'keys/block_partition.c',
  'keys/buffered_sample_sort.c',
  'keys/classifier.c',
  'keys/counting_sort.c',
  'keys/hash_counting_sort.c',
  'keys/in_place_sample_sort.c',
  'keys/rows.c',
  'keys/run_length.c',
  'keys/sort.c',
  'keys/sorter.c')
templates += [
  {'source': files('kernels/classify_tmpl.c', 'kernels/quicksort_tmpl.c'), 'types': ['i32', 'i64']},
  {'source': files('kernels/weak_order_key_tmpl.c'), 'types': ['i64']},
]
