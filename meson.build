project(
  'sslkit',
  'c', 'cython',
  meson_version: '>=1.2',
  default_options: ['buildtype=release'],
)

py = import('python').find_installation(pure: false)
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))

if not get_option('avx512')
  add_project_arguments('-DWITHOUT_AVX512', language: 'c')
endif

checked = get_option('boundscheck') ? 'True' : 'False'
add_project_arguments(
  '-I', meson.project_source_root() / 'src',
  '-X', 'language_level=3',
  '-X', 'boundscheck=' + checked,
  '-X', 'initializedcheck=False',
  '-X', 'wraparound=False',
  '-X', 'cdivision=True',
  '-X', 'autotestdict=False',
  '-X', 'auto_pickle=False',
  '--shared=sslcore._base._cyutility',
  language: 'cython',
)

# Cython's support for memoryviews, compiled once. In each module it would be half of the build.
utility = custom_target(
  output: '_cyutility.c',
  command: [meson.get_compiler('cython').cmd_array(), '-3', '--generate-shared=@OUTPUT@'],
)
py.extension_module('_cyutility', utility, subdir: 'sslcore/_base', install: true)

# Each package's subpackages, with their extension modules.
packages = {
  'sslcore': {
    '_base': ['_openmp'],
    'supervision': [],
    'decomposition': [],
    'encoding': [],
    'predictors': [],
    'evaluation': [],
    'active': [],
    'ensemble': [],
    'candidates': [],
    'positive': [],
    'regression': [],
    'storage': [],
    'kernels': ['_cache', '_dense', '_matrix', '_rows', '_sparse'],
    'neighbors': ['_coarsening', '_forest', '_scan', '_walk'],
    'optim': ['_assignment', '_passes'],
    'trees': ['_bins', '_boosting', '_grower', '_nodes', '_traversal'],
    'linear': ['_descent', '_newton', '_products'],
    'svm': ['_smo'],
    'graph': ['_laplacian'],
    'manifold': [],
    'embedding': ['_bagged', '_paths'],
    's3vm': [],
    'mixture': [],
    'clustering': ['_lloyd'],
    'logistic': [],
    'landmark': ['_blocks'],
  },
  'sslkit': {
    '_base': [],
    'logistic': [],
    'svm': [],
    'graph': [],
    'cluster': [],
    'mixture': [],
    'meta': [],
    'model_selection': [],
    'auto': [],
    'positive': [],
    'encoding': [],
    'tables': [],
    'files': [],
    'targets': [],
    'persistence': [],
    'cli': [],
  },
}
foreach package, subpackages : packages
  bytecode = ['__pycache__']
  foreach subpackage, modules : subpackages
    bytecode += subpackage / '__pycache__'
    foreach module : modules
      py.extension_module(
        module,
        'src' / package / subpackage / module + '.pyx',
        include_directories: 'src',
        dependencies: openmp,
        subdir: package / subpackage,
        install: true,
      )
    endforeach
  endforeach
  # Cython sources travel with the Python ones, so that tracebacks can show their lines.
  install_subdir(
    'src' / package,
    install_dir: py.get_install_dir(),
    exclude_directories: bytecode,
    install_tag: 'python-runtime',
  )
endforeach

py.install_sources('src/sslkit_command.py')
