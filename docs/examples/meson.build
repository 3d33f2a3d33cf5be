# Each NAME.c here is a complete program that checks its own result. The tests build and run them all.
examples = []

# Tasks and pools
examples += ['completer_for_each', 'event_order', 'recursive_histogram']

# Loops
examples += ['conjugate_gradient', 'stencil']

# Reduce
examples += ['monte_carlo', 'pthread_split']

# Scan
examples += ['row_offsets']

# Histogram
examples += ['equalise', 'histogram_file']

# Sort
examples += ['leaderboard']

# Keys and segments
examples += ['log_summary', 'page_rank']

# They are built as a user would: against the library, with its public headers alone.
example_settings = {'dependencies': [fj_dep, dependency('threads'), cc.find_library('m')],
                    'c_args': '-D_GNU_SOURCE',
                    'build_by_default': false}
demo = executable('demo', 'demo.c', kwargs: example_settings)
summarise_file = executable('summarise_file', 'summarise_file.c', kwargs: example_settings)

# Without libcheck there are no tests, and a plain build makes the library alone.
if not check_dep.found()
  subdir_done()
endif

foreach name : examples
  program = executable(name, name + '.c', kwargs: example_settings)
  test(name, program, suite: 'examples', timeout: 600)
endforeach

if not is_ordinary_build
  subdir_done()
endif

test('demo', demo, suite: 'examples', timeout: 600)

foreach language, source : {'cpp': 'from_cpp.cpp', 'fortran': 'from_fortran.f90'}
  if add_languages(language, required: false, native: false)
    name = 'from_' + language
    test(name, executable(name, source, cpp_args: cpp_standard, kwargs: example_settings), suite: 'examples')
  else
    message('Not run: @0@, whose compiler is not installed'.format(source))
  endif
endforeach

numpy_python = ''
foreach name : ['/usr/bin/python3', 'python3']
  if run_command('sh', '-c', '"$0" -c "import numpy"', name, check: false).returncode() == 0
    numpy_python = name
  endif
endforeach
if numpy_python == ''
  message('Not run: from_python.py, which requires numpy')
else
  test('from_python', find_program(numpy_python),
    args: [files('from_python.py'), libfj.get_shared_lib()],
    suite: 'examples')
endif
