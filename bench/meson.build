# Nothing here is built by default. README.md says how to add to these lists.
cases = []
peers = ['bandwidth_openmp.c']
java_peers = ['PeerServer.java', 'Tasks.java']

# Tasks and loops
cases += ['cases/task.c', 'cases/loop.c', 'cases/loop_overhead.c', 'cases/loop_sweep.c']
peers += ['task_serial.cpp', 'task_openmp.cpp', 'task_tbb.cpp']
peers += ['loop_serial.c', 'loop_openmp.c', 'loop_tbb.cpp', 'loop_pthreadpool.c']

# Whole programs
cases += ['cases/program.c', 'cases/program_libfj.c']
peers += ['program_serial.c', 'program_openmp.c']
cases += ['cases/application.c', 'cases/application_libfj.c']
peers += ['application_serial.cpp', 'application_openmp.cpp']

# Reduce
cases += ['cases/reduce.c', 'cases/reduce_sweep.c']
peers += ['reduce_serial.cpp', 'reduce_openmp.cpp']

# Scan
cases += ['cases/scan.c', 'cases/threads.c']
peers += ['scan_openmp.c', 'scan_serial.cpp']

# Histogram
cases += ['cases/histogram.c', 'cases/histogram_images.c', 'cases/histogram_small.c', 'cases/histogram_sweep.c']
peers += ['histogram_openmp.cpp', 'histogram_serial.cpp']

# Sort
cases += ['cases/sort.c', 'cases/sort_sweep.c']
peers += ['sort_ips4o.cpp', 'sort_openmp.cpp', 'sort_serial.cpp', 'sort_tbb.cpp', 'sort_vqsort.cpp']

# Keys and indices
cases += ['cases/keys.c', 'cases/index.c']
peers += ['keys_serial.cpp', 'index_serial.cpp', 'index_openmp.cpp']

# The harness
harness = files(
  'harness/comparison.c',
  'harness/data.c',
  'harness/main.c',
  'harness/peer_loader.c',
  'harness/remote.c',
  'harness/report.c',
  'harness/sweep.c',
  'harness/sweep_case.c',
  'harness/system.c',
)

# Cases and peers are built with the same instruction set, once for each of libfj's tiers.
isas = {'native': ['-march=native']}
if host_machine.cpu_family() == 'x86_64'
  isas = {
    'native': ['-march=native', '-mprefer-vector-width=512'],
    'avx2': ['-march=x86-64-v3', '-mtune=native'],
    'baseline': ['-march=x86-64', '-mtune=native'],
  }
endif
tuned_args = ['-O3', '-D_GNU_SOURCE', '-DNDEBUG', '-ffp-contract=fast', '-fno-math-errno']
# Applies `#pragma omp simd` in the cases and the serial peers too.
tuned_args += '-fopenmp-simd'
# A short loop that happens to cross a cache line can take twice as long, and on some CPUs a
# histogram's takes five times as long unless it is unrolled.
tuned_args += ['-falign-loops=64', '-funroll-loops']
# Highway 1.0's headers reject the newest instruction set unless this is defined.
tuned_args += '-DHWY_WANT_AVX3_DL'
# Builds faster, for runs that only verify results.
if run_command('sh', '-c', 'test -n "${FJ_BENCH_UNOPTIMISED:-}"', check: false).returncode() == 0
  tuned_args += '-O0'
endif

# An environment of newer peers, which `./run peers` creates, takes precedence over system packages.
peer_prefix = run_command('sh', '-c', 'printf %s "${FJ_BENCH_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/libfj/peers}"',
  check: true).stdout()
fs = import('fs')
python = fs.exists(peer_prefix / 'bin/python3') ? peer_prefix / 'bin/python3' : 'python3'
harness_args = ['-DBENCH_PYTHON="@0@"'.format(python),
                '-DBENCH_HAS_TIERS=@0@'.format(isas.keys().length() > 1 ? 1 : 0),
                '-DBENCH_SOURCES="@0@"'.format(meson.current_source_dir())]
if fs.exists(peer_prefix / 'lib/libstdc++.so.6')
  harness_args += '-DBENCH_NEWER_LIBSTDCXX="@0@"'.format(peer_prefix / 'lib/libstdc++.so.6')
endif

# Meson's own OpenMP dependency rejects versions that are newer than it is.
openmp = dependency('', required: false)
if cc.has_header('omp.h', args: '-fopenmp')
  openmp = declare_dependency(compile_args: '-fopenmp', link_args: '-fopenmp')
endif
runtimes = {
  'serial': declare_dependency(),
  'openmp': openmp,
  'pthreadpool': cc.find_library('pthreadpool', has_headers: 'pthreadpool.h', required: false),
}
if has_cpp
  foreach runtime, names : {'tbb': ['tbb'], 'vqsort': ['hwy_contrib', 'hwy']}
    if fs.exists(peer_prefix / 'lib/lib@0@.so'.format(names[0]))
      link_args = ['-Wl,-rpath,' + peer_prefix / 'lib']
      foreach name : names
        link_args += peer_prefix / 'lib/lib@0@.so'.format(name)
      endforeach
      found = declare_dependency(compile_args: ['-isystem', peer_prefix / 'include'], link_args: link_args)
    else
      found = dependency(runtime == 'tbb' ? 'tbb' : 'libhwy-contrib', required: false,
        include_type: 'system')
    endif
    runtimes += {runtime: found}
  endforeach
  if openmp.found() and meson.get_compiler('cpp').has_header('ips4o.hpp')
    runtimes += {'ips4o': declare_dependency(dependencies: openmp, link_args: '-latomic')}
  endif
endif

# libomp runs the same OpenMP sources, as clang compiles them.
clang = find_program('clang-22', required: false)
has_libomp = clang.found() and run_command(clang, '-fopenmp=libomp', '-include', 'omp.h', '-shared',
  '-x', 'c', '/dev/null', '-o', meson.current_build_dir() / 'libomp-probe', check: false).returncode() == 0
clang_includes = ['-I@SOURCE_ROOT@/algos/include', '-I@SOURCE_ROOT@/core/include']
ccache = find_program('ccache', required: false)

remote_peers = []
crates = '/usr/share/cargo/registry'
if find_program('cargo', required: false).found() and run_command('sh', '-c',
    'ls -d "$0"/rayon-1*', crates, check: false).returncode() == 0
  remote_peers += custom_target('rayon-peers',
    output: 'rayon-peers',
    command: [files('peers/rayon/build.sh'), crates, '@OUTPUT@'],
    depend_files: files('peers/rayon/Cargo.toml', 'peers/rayon/src/main.rs', 'peers/rayon/src/peers.rs'))
endif
if find_program('javac', required: false).found()
  sources = []
  foreach name : java_peers
    sources += files('peers/java' / name)
  endforeach
  remote_peers += custom_target('java-peers',
    input: sources,
    output: 'java-peers.jar',
    command: ['sh', '-c', 'javac -d "$0.classes" "$@" && jar cfe "$0" PeerServer -C "$0.classes" .',
              '@OUTPUT@', '@INPUT@'])
endif

first_call = executable('first-call', 'cases/loop_first_call.c', dependencies: fj_dep,
  c_args: '-D_GNU_SOURCE', build_by_default: false)

all_targets = []
foreach isa, isa_args : isas
  args = tuned_args + isa_args
  targets = remote_peers + first_call

  foreach runtime, runtime_dep : runtimes
    sources = []
    foreach name : peers
      if fs.stem(name).endswith('_' + runtime) and (has_cpp or name.endswith('.c'))
        sources += 'peers' / name
      endif
    endforeach
    if sources.length() == 0 or not runtime_dep.found()
      continue
    endif
    targets += shared_module('@0@-@1@'.format(runtime == 'openmp' ? 'libgomp' : runtime, isa), sources,
      name_prefix: '',
      c_args: args,
      cpp_args: args + cpp_standard,
      include_directories: public_includes,
      dependencies: [runtime_dep, library_deps],
      build_by_default: false)

    if runtime == 'openmp' and has_libomp
      objects = []
      foreach source : sources
        object = '@0@-libomp-@1@.o'.format(fs.stem(source), isa)
        objects += custom_target(object,
          input: source,
          output: object,
          depfile: object + '.d',
          command: [ccache.found() ? ccache : [], clang, args, '-fopenmp=libomp', '-fPIC', '-Wno-pass-failed',
                    source.endswith('.c') ? '-std=c23' : cpp_standard, clang_includes,
                    '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
      endforeach
      targets += custom_target('libomp-' + isa,
        input: objects,
        output: 'libomp-@0@.so'.format(isa),
        command: [clang, '-shared', '-fopenmp=libomp', '@INPUT@', '-o', '@OUTPUT@', '-lm',
                  has_cpp ? '-lstdc++' : []])
    endif
  endforeach

  # The programs in libfj as clang compiles them, to compare with libomp's.
  if has_libomp
    targets += custom_target('clang-' + isa,
      input: 'cases/program_libfj.c',
      output: 'clang-@0@.so'.format(isa),
      depfile: 'clang-@0@.d'.format(isa),
      command: [clang, args, clang_includes, '-I@CURRENT_SOURCE_DIR@', '-std=c23', '-fblocks', '-fPIC',
                '-shared', '-Wno-pass-failed', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@', '-lm'])
  endif

  # Designated initialisers leave most fields of a case zero.
  harness_library = static_library('bench-' + isa, harness, cases,
    c_args: args + harness_args + ['-DBENCH_ISA="@0@"'.format(isa), '-Wno-missing-field-initializers']
      + loop_macro_args,
    include_directories: [public_includes, include_directories('.')],
    build_by_default: false)
  foreach suffix, parts : {'': libfj, '-static': algos_parts + [core_part]}
    targets += executable('bench-' + isa + suffix,
      link_whole: harness_library,
      link_with: parts,
      dependencies: library_deps,
      build_by_default: false)
  endforeach
  alias_target('benchmarks-' + isa, targets)
  all_targets += targets
endforeach
alias_target('benchmarks', all_targets)
