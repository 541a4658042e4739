include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native GGPCM_HAS_MARCH_NATIVE)

# Warnings and code generation for one of the project's own targets.
function(ggpcm_compile_options target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_include_directories(${target} SYSTEM PRIVATE ${GGPCM_PRIVATE_INCLUDES})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -fopenmp-simd -fno-math-errno)
  # GCC 12 reports these inside its own AVX-512 intrinsics and std::string.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized -Wno-restrict>)
  if(GGPCM_NATIVE AND GGPCM_HAS_MARCH_NATIVE)
    target_compile_options(${target} PRIVATE -march=native)
  endif()
  if(GGPCM_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()
