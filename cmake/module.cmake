# Compiler settings for every target of the project.
function(decant_compile_options target)
  # The three -f flags let loops with square roots, comparisons and marked sums use vector
  # instructions. None of them changes how NaN behaves, which stands for a missing value.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
    -fno-math-errno -fno-trapping-math -fopenmp-simd
    $<$<BOOL:${DECANT_WERROR}>:-Werror>)
  # GCC 12 sees overlapping copies in std::string's own code.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
endfunction()

# One static library per module: every .cpp in DIRECTORY. Third-party libraries are PRIVATE, so
# MPI, HDF5 and Eigen headers are out of reach of the modules that must not use them.
function(decant_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OBJECTS" "DIRECTORY;EXCLUDE" "USES;PRIVATE")
  if(NOT arg_DIRECTORY)
    set(arg_DIRECTORY ${name})
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${arg_DIRECTORY}/*.cpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  if(arg_OBJECTS)
    add_library(decant_${name} OBJECT ${sources})
  else()
    add_library(decant_${name} STATIC ${sources})
  endif()
  add_library(decant::${name} ALIAS decant_${name})
  target_include_directories(decant_${name}
    PUBLIC ${PROJECT_SOURCE_DIR}/include
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_features(decant_${name} PUBLIC cxx_std_20)
  list(TRANSFORM arg_USES PREPEND decant::)
  target_link_libraries(decant_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  decant_compile_options(decant_${name})
endfunction()
