# The launcher must belong to the selected MPI, and Debian installs several side by side.
mpiexec_names = ['mpiexec']
if mpi.found()
  mpi_bindir = mpi.get_variable(pkgconfig: 'prefix', default_value: '/usr') / 'bin'
  suffixed_name = mpi.name().startswith('ompi') ? 'mpiexec.openmpi' : 'mpiexec.' + mpi.name()
  mpiexec_names = [mpi_bindir / suffixed_name, mpi_bindir / 'mpiexec', suffixed_name, 'mpiexec']
endif
mpiexec = find_program(mpiexec_names, required: false)
if not mpi.found() or not mpiexec.found() or meson.is_cross_build()
  message('Not run: the tests of fj-mpi, which need MPI (mpich and libmpich-dev on Debian)')
  subdir_done()
endif

# The ranks stay in their own processes. MPI keeps memory of its own to the end, and its transport's
# hooks on memory would patch over a sanitizer's.
mpi_environment = {'CK_FORK': 'no', 'ASAN_OPTIONS': 'detect_leaks=0', 'UCX_MEM_EVENTS': 'no',
                   'OMPI_MCA_rmaps_base_oversubscribe': '1',
                   # Open MPI's UCX transport crashes in a second session.
                   'OMPI_MCA_pml': 'ob1'}
mpi_tests = {}
# Sessions are tested in processes that never call MPI_Init().
foreach name, sources : {'mpi': ['failures.c', 'results.c'], 'mpi-sessions': ['sessions.c']}
  mpi_tests += {name: executable('test-' + name, sources + ['ranks.c'],
    c_args: algos_args,
    link_with: [mpi_part] + algos_parts + [core_part],
    kwargs: test_settings + {
      'include_directories': [test_includes, mpi_includes],
      'dependencies': [check_dep, library_deps, mpi],
    })}
endforeach
example = executable('mpi_percentile', files('../../docs/examples/mpi_percentile.c'),
  dependencies: fj_mpi_dep)

# ThreadSanitizer cannot run with the hooks that MPI's transport puts on memory.
if get_option('b_sanitize') != 'thread'
  foreach name, program : mpi_tests
    test(name, mpiexec, args: ['-n', '3', program], env: mpi_environment, suite: 'check',
      is_parallel: false, timeout: 1800)
  endforeach
  test('mpi_percentile', mpiexec, args: ['-n', '3', example], env: mpi_environment,
    suite: 'examples', timeout: 600)
endif
