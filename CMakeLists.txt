cmake_minimum_required(VERSION 3.20...4.0)
project(jointwise LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

if(MINGW)
  add_compile_definitions(MS_WIN64)  # Python's headers define it only for Microsoft's compiler.
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp)

# Each module is one unit. The headers are then parsed once, which takes most of the time; and a name that two files
# define stops the build, where the linker would silently pick one. -DCMAKE_UNITY_BUILD=OFF rebuilds a change sooner.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "")

# One module an instruction set. They share no symbol, so no AVX2 code can leak into the portable one.
function(add_core name)
  nanobind_add_module(${name} NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN jointwise${name} ${sources})
  target_include_directories(${name} PRIVATE core)
  target_compile_definitions(${name} PRIVATE JOINTWISE_MODULE=${name})
  target_link_libraries(${name} PRIVATE Python::NumPy Threads::Threads)
  if(MSVC)
    target_compile_options(${name} PRIVATE /bigobj)
  else()
    target_compile_options(${name} PRIVATE -Wall -Wextra -fno-math-errno)
  endif()
  if(MINGW)  # Its stack is not aligned for AVX, and its runtime libraries are not on a user's machine.
    target_compile_options(${name} PRIVATE -Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
    target_link_options(${name} PRIVATE -static)
  endif()
  target_compile_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  if(CMAKE_UNITY_BUILD)
    target_compile_definitions(${name} PRIVATE JOINTWISE_IMPORTS_NUMPY=)  # As module.cpp does, which is not first.
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION jointwise/base)
endfunction()

option(JOINTWISE_SANITIZE "Build the portable core alone, with the address and undefined-behaviour sanitizers" OFF)
if(JOINTWISE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # Forced inlining is switched off: with the checks it makes the build several times slower.
  add_core(_core_portable -Og -g1 -Dalways_inline=unused -D_GLIBCXX_ASSERTIONS ${sanitizers})
  target_link_options(_core_portable PRIVATE ${sanitizers})
  return()
endif()

add_core(_core_portable)

include(CheckCXXCompilerFlag)
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" JOINTWISE_X86_64)
if(JOINTWISE_X86_64 AND MSVC)
  add_core(_core_avx2 /arch:AVX2)
elseif(JOINTWISE_X86_64)
  # GCC would copy a struct of lanes in halves, and a whole load of two fresh halves stalls.
  check_cxx_compiler_flag("-mmove-max=256 -mstore-max=256" JOINTWISE_WIDE_COPIES)
  add_core(_core_avx2 -mavx2 -mfma -ffp-contract=fast
           "$<$<BOOL:${JOINTWISE_WIDE_COPIES}>:-mmove-max=256;-mstore-max=256>")
endif()
