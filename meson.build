# c2x is the name for C23 that every Meson knows.
project('fj', 'c',
  version: '0.2.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c2x', 'buildtype=release', 'warning_level=3', 'default_library=both'])

cc = meson.get_compiler('c')
if cc.version().version_compare(cc.get_id() == 'gcc' ? '< 16' : '< 22')
  error('libfj needs GCC 16 or Clang 22, and this is @0@ @1@. Set CC, or use ./run build.'.format(
    cc.get_id(), cc.version()))
endif
# Meson 1.0 has no cpp_std for it.
cpp_standard = '-std=c++23'

hwloc = dependency('hwloc', version: '>= 2.5')
library_deps = [
  hwloc,
  dependency('threads'),
  cc.find_library('m'),
  cc.find_library('dl'),
]

# A target's own arguments come after the user's, so results keep their bits whatever CFLAGS holds.
# -fexceptions runs cleanup attributes when a callback unwinds.
project_args = ['-D_GNU_SOURCE', '-fno-fast-math', '-ffp-contract=off', '-fexceptions']
project_args += cc.get_supported_arguments(
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wundef', '-Wformat=2',
  '-Wwrite-strings', '-Wno-psabi', '-Wno-missing-field-initializers')

# Clang needs this for FJ_FOR.
loop_macro_args = cc.get_id() == 'clang' ? ['-fblocks'] : []
project_args += loop_macro_args

# A debug parent project must not make its numeric loops slow. Sanitized builds keep their level.
subproject_options = meson.is_subproject() ? ['optimization=3'] : []
part_settings = {
  'dependencies': library_deps,
  'gnu_symbol_visibility': 'hidden',
  'override_options': subproject_options + ['c_std=c2x'],
  'pic': true,
}

subdir('core')
subdir('algos')

soversion = meson.project_version().split('.')[0]
libfj = library('fj',
  link_whole: [core_part] + algos_parts,
  dependencies: library_deps,
  link_args: '-Wl,-z,nodelete',
  version: meson.project_version(),
  soversion: soversion,
  install: true)

fj_dep = declare_dependency(link_with: libfj, include_directories: public_includes,
  compile_args: loop_macro_args)
meson.override_dependency('fj', fj_dep)

# hwloc is named as a library: as a required package it would add its own private libraries to a
# static link, and distributions do not install those with it.
hwloc_libdir = hwloc.get_variable(pkgconfig: 'libdir', default_value: '')
import('pkgconfig').generate(
  name: 'fj',
  description: 'Parallel histogram, for-each, reduce, scan and sort on a work-stealing pool',
  libraries: ['-L${libdir}', '-lfj'],
  libraries_private: (hwloc_libdir == '' ? [] : ['-L' + hwloc_libdir]) + ['-lhwloc', '-pthread', '-lm', '-ldl'])
subdir('core/cmake')
subdir('algos/mpi')

if not meson.is_subproject()
  has_cpp = add_languages('cpp', required: false, native: false)
  # Only such a build can be linked into programs that are compiled with default settings.
  is_ordinary_build = (not meson.is_cross_build() and get_option('b_sanitize') == 'none'
                       and not get_option('b_coverage') and get_option('default_library') == 'both')
  subdir('bench/scaling')
  subdir('tests')
  subdir('docs/examples')
  if is_ordinary_build and check_dep.found()
    subdir('tests/packaging')
    subdir('tests/languages')
  endif
  if not meson.is_cross_build()
    subdir('bench')
  endif
endif
