project(
  'sslkit',
  'c', 'cython',
  meson_version: '>=1.2',
  default_options: ['buildtype=release'],
)

py = import('python').find_installation(pure: false)
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))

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
  '--shared=sslcore.base._cyutility',
  language: 'cython',
)

# Cython's support for memoryviews, compiled once. In each module it would be half of the build.
utility = custom_target(
  output: '_cyutility.c',
  command: [meson.get_compiler('cython').cmd_array(), '-3', '--generate-shared=@OUTPUT@'],
)
py.extension_module('_cyutility', utility, subdir: 'sslcore/base', install: true)

# The extension modules of each package of sslcore.
compiled = {
  'base': ['_openmp'],
  'algebra/kernels': ['_cache', '_dense', '_matrix', '_rows', '_sparse'],
  'algebra/optim': ['_assignment', '_passes'],
  'algebra/linear': ['_descent', '_newton', '_products'],
  'algebra/svm': ['_smo'],
  'geometry/neighbors': ['_coarsening', '_forest', '_scan', '_walk'],
  'geometry/clustering': ['_lloyd'],
  'geometry/graph': ['_laplacian'],
  'methods/trees': ['_bins', '_boosting', '_grower', '_nodes', '_traversal'],
  'methods/embedding': ['_bagged', '_paths'],
  'methods/landmark': ['_blocks'],
  'methods/tagging': ['_chain'],
}
foreach package, modules : compiled
  foreach module : modules
    py.extension_module(
      module,
      'src/sslcore' / package / module + '.pyx',
      include_directories: 'src',
      dependencies: openmp,
      subdir: 'sslcore' / package,
      install: true,
    )
  endforeach
endforeach

# Cython sources travel with the Python ones, so that tracebacks can show their lines. A checkout
# that has been run holds bytecode, which does not.
find_bytecode = '''
import pathlib, sys
root = pathlib.Path(sys.argv[1])
for path in root.rglob("__init__.py"):
    print((path.parent / "__pycache__").relative_to(root).as_posix())
'''
foreach package : ['sslcore', 'sslkit', 'sslkit_app']
  source = meson.project_source_root() / 'src' / package
  install_subdir(
    source,
    install_dir: py.get_install_dir(),
    exclude_directories: run_command(py, '-c', find_bytecode, source, check: true).stdout().split(),
    install_tag: 'python-runtime',
  )
endforeach
