check_dep = dependency('check', version: '>= 0.15', required: false)
if not check_dep.found()
  subdir_done()
endif

# Tests link the library's parts, so that they reach hidden names, and see its allocations.
test_includes = [algos_includes, include_directories('support')]
test_support = static_library('test-support',
  files('support/allocation.c', 'support/generators.c', 'support/main.c', 'support/test.c'),
  c_args: algos_args,
  include_directories: test_includes,
  dependencies: check_dep)
test_settings = {
  'include_directories': test_includes,
  'dependencies': [check_dep, library_deps],
  'link_whole': test_support,
  'link_args': ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc',
                '-Wl,--wrap=fj_acquire_huge_pages'],
  'override_options': ['optimization=1'],
}

# Each directory adds a name and its sources.
suites = {}
subdir('algos')

foreach name, sources : suites
  program = executable('test-' + name, sources,
    c_args: algos_args,
    link_with: algos_parts + [core_part],
    kwargs: test_settings)
  test(name, program, suite: 'check', timeout: 1800)
endforeach

subdir('core')
subdir('core/base')
subdir('scaling')
subdir('stress')
subdir('mpi')
subdir('models')
