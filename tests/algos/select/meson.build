suites += {'select': sort_oracle + files(
  'interpolation.c', 'per_row.c', 'quantiles.c', 'sampling.c', 'top_k.c')}
