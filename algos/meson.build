public_includes = include_directories('include', '../core/include')
algos_includes = [public_includes, include_directories('..')]
install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)

# The rows of types.def, grouped by their macro.
type_sets = {}
foreach line : import('fs').read('common/types.def').split('\n')
  if line.startswith('#define ')
    set_name = line.split(' ')[1].split('(')[0]
    type_sets += {set_name: []}
  elif line.strip().startswith('X(')
    type_sets += {set_name: type_sets[set_name] + [line.split(',')[1].strip()]}
  endif
endforeach
unsigned_types = type_sets['FJ_UNSIGNED_TYPES']
integer_types = type_sets['FJ_SIGNED_TYPES'] + unsigned_types
float_types = type_sets['FJ_FLOAT_TYPES']
kernel_types = integer_types + float_types
all_types = kernel_types + type_sets['FJ_STORAGE_TYPES']

# Each family adds its drivers, compiled once, and its templates, compiled for each type and tier.
drivers = files('common/array.c', 'common/mpi_support.c', 'common/dispatch.c', 'loop/for_each.c', 'loop/loop_macros.c', 'common/clear.c', 'common/discard.c', 'common/convert.c', 'common/overlap.c',
  'simd/compress_table.c', 'loop/tiles.c', 'common/view.c',
  'common/block_io.c', 'common/ops.c', 'common/segments.c', 'common/strided_copy.c')
templates = [{'source': files('common/convert_tmpl.c'), 'types': all_types},
             {'source': files('common/stride_tmpl.c'), 'types': ['u8']}]
subdir('reduce')
subdir('scan')
subdir('histogram')
subdir('sort')
subdir('select')
subdir('keys')
subdir('index')

# The compiler arguments of each tier that is built.
tiers = {'baseline': []}
tier_count = 1
algos_args = project_args
if get_option('emulate_avx512')
  assert(host_machine.cpu_family() == 'x86_64', 'emulate_avx512 requires an x86-64 host')
  cc.has_header('simde/x86/avx512.h', required: true)
  # The baseline tier is the reference of the tests that compare tiers.
  tiers = {'baseline': ['-march=x86-64'], 'avx512': ['-march=x86-64-v3']}
  tier_count = 3
  algos_args += '-DFJ_EMULATE_AVX512'
elif host_machine.cpu_family() == 'x86_64'
  tiers = {'baseline': ['-march=x86-64']}
  # ThreadSanitizer checks the threading, which is the same on every tier.
  max_tier = get_option('b_sanitize') == 'thread' ? 'baseline' : get_option('max_tier')
  if max_tier != 'baseline'
    tiers += {'avx2': ['-march=x86-64-v3']}
  endif
  if max_tier == 'avx512'
    tiers += {
      'avx512': ['-march=x86-64-v4', '-mavx512vbmi', '-mavx512vbmi2', '-mgfni',
                 '-mavx512vpopcntdq', '-mprefer-vector-width=512'],
    }
  endif
  tier_count = tiers.keys().length()
endif
algos_args += '-DFJ_BUILT_TIERS=@0@'.format(tier_count)

algos_parts = [static_library('fj-drivers', drivers,
  c_args: algos_args,
  include_directories: algos_includes,
  kwargs: part_settings)]

foreach tier, tier_args : tiers
  foreach type : all_types
    sources = []
    foreach template : templates
      if type in template['types'] and tier in template.get('tiers', [tier])
        sources += template['source']
      endif
    endforeach
    algos_parts += static_library('fj-@0@-@1@'.format(type, tier), sources,
      c_args: algos_args + tier_args + ['-DELEM_' + type.to_upper(), '-DTIER_NAME=' + tier],
      include_directories: algos_includes,
      kwargs: part_settings)
  endforeach
endforeach
