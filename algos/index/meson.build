drivers += files('arguments.c', 'gather.c', 'indexed_copy.c', 'merge.c', 'priority_scatter.c',
                 'scatter.c', 'search.c')
