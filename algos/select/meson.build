drivers += files('interpolate.c', 'multiselect.c', 'quantiles.c', 'top_k.c')
