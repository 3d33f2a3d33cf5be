drivers += files('aggregate.c', 'dictionary.c', 'encode.c', 'hash_counting.c', 'hash_table.c', 'unique.c')
