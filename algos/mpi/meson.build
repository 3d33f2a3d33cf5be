if get_option('mpi') == 'auto'
  mpi = dependency('mpich', 'ompi-c', method: 'pkg-config', required: false, include_type: 'system')
elif get_option('mpi') == 'none'
  mpi = dependency('', required: false)
else
  mpi = dependency(get_option('mpi'), method: 'pkg-config', include_type: 'system')
endif
if not mpi.found()
  subdir_done()
endif

mpi_includes = include_directories('include')
mpi_part = static_library('fj-mpi-parts',
  files('cores.c', 'fit.c', 'histogram.c', 'partial.c', 'reduce.c', 'scan.c', 'sort.c',
        'collective.c', '../common/exact_sum.c'),
  c_args: project_args,
  include_directories: [mpi_includes, algos_includes],
  kwargs: part_settings + {'dependencies': mpi})

libfj_mpi = library('fj-mpi',
  link_whole: mpi_part,
  link_with: libfj,
  # MPI keeps the address of an attribute callback.
  link_args: '-Wl,-z,nodelete',
  dependencies: [mpi, cc.find_library('m')],
  version: meson.project_version(),
  soversion: soversion,
  install: true)
install_headers('include/fj/mpi.h', subdir: 'fj')

fj_mpi_dep = declare_dependency(link_with: libfj_mpi, include_directories: mpi_includes,
  dependencies: [fj_dep, mpi])
meson.override_dependency('fj-mpi', fj_mpi_dep)

import('pkgconfig').generate(
  name: 'fj-mpi',
  description: 'Histogram, reduce, scan and sort across an MPI communicator',
  requires: ['fj', mpi.name()],
  libraries: ['-L${libdir}', '-lfj-mpi'])
