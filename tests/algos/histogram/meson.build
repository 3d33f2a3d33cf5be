suites += {'histogram': files('oracle.c', 'counts.c', 'edges.c', 'errors.c', 'group_by.c',
  'overflow.c', 'resources.c', 'weighted.c')}
