# recorder.c and clock.c replace these functions for the rest of the library.
scaling_link_args = []
foreach name : ['clock_gettime', 'fj_advance_turn', 'fj_allocate_scratch', 'fj_claim_next_leaf',
                'fj_free_scratch', 'fj_run_parallel_loop', 'fj_wait_for_turn']
  scaling_link_args += '-Wl,--wrap=' + name
endforeach

scaling_sources = files('clock.c', 'input.c', 'measure.c', 'recorder.c', 'replay.c')
foreach family : ['histogram', 'keys', 'loop', 'reduce', 'scan', 'select', 'sort']
  scaling_sources += files('cases' / family + '.c')
endforeach

scaling_model = static_library('scaling-model', scaling_sources,
  c_args: project_args,
  include_directories: algos_includes,
  build_by_default: false)

scaling_program = executable('scaling', 'main.c', 'report.c',
  c_args: project_args,
  include_directories: algos_includes,
  link_with: [scaling_model] + algos_parts + [core_part],
  link_args: scaling_link_args,
  dependencies: library_deps,
  build_by_default: false)
