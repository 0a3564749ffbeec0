cmake_minimum_required(VERSION 3.20...4.0)
project(jointwise LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp)

# Parsed once a module, which saves a fifth of the build.
set(precompiled <nanobind/nanobind.h> <algorithm> <array> <atomic> <cmath> <future> <span> <string> <vector>)

# One module an instruction set. They share no symbol, so no AVX2 code can leak into the portable one.
function(add_core name)
  nanobind_add_module(${name} NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN jointwise${name} ${sources})
  target_include_directories(${name} PRIVATE core)
  target_compile_definitions(${name} PRIVATE JOINTWISE_MODULE=${name})
  target_link_libraries(${name} PRIVATE Python::NumPy Threads::Threads)
  if(NOT MSVC)
    target_compile_options(${name} PRIVATE -Wall -Wextra -fno-math-errno)
  endif()
  target_compile_options(${name} PRIVATE ${ARGN})
  target_precompile_headers(${name} PRIVATE ${precompiled})
  install(TARGETS ${name} LIBRARY DESTINATION jointwise/base)
endfunction()

# All headers in one unit, so that a name which two of them define stops the build. The linker would silently pick one.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS core/*.hpp)
list(FILTER headers EXCLUDE REGEX "/pack_[a-z0-9]+.hpp$")  # Alternatives, of which lanes.hpp includes one.
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" includes ${headers})
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")
add_library(one_definition OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
target_include_directories(one_definition PRIVATE core)
target_include_directories(one_definition SYSTEM PRIVATE ${NB_DIR}/include)
target_link_libraries(one_definition PRIVATE Python::Module Python::NumPy)
set_target_properties(one_definition PROPERTIES CXX_VISIBILITY_PRESET hidden)

option(JOINTWISE_SANITIZE "Build the portable core alone, with the address and undefined-behaviour sanitizers" OFF)
if(JOINTWISE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # Forced inlining is switched off: with the checks it makes the build several times slower.
  add_core(_core_portable -Og -g1 -Dalways_inline=unused -D_GLIBCXX_ASSERTIONS ${sanitizers})
  target_link_options(_core_portable PRIVATE ${sanitizers})
  return()
endif()

add_core(_core_portable)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" JOINTWISE_X86_64)
if(JOINTWISE_X86_64 AND MSVC)
  add_core(_core_avx2 /arch:AVX2)
elseif(JOINTWISE_X86_64)
  add_core(_core_avx2 -mavx2 -mfma -ffp-contract=fast)
  target_precompile_headers(_core_avx2 PRIVATE <immintrin.h>)
endif()
