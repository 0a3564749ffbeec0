#define JOINTWISE_IMPORTS_NUMPY
#include "bindings/bindings.hpp"

#if defined(_MSC_VER) && defined(_M_X64)
#include <immintrin.h>
#include <intrin.h>
#endif

namespace {

namespace nb = nanobind;

// Whether the processor has AVX2 and FMA, and the operating system saves their registers.
bool can_run_avx2() {
#if defined(_MSC_VER) && defined(_M_X64)
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const int fma_osxsave_avx = 1 << 12 | 1 << 27 | 1 << 28;
  return (basic[2] & fma_osxsave_avx) == fma_osxsave_avx && (extended[1] & 1 << 5) && (_xgetbv(0) & 6) == 6;
#elif defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

void translate(const std::exception_ptr& exception, void*) {
  try {
    std::rethrow_exception(exception);
  } catch (const jw::InputError& error) {
    PyErr_SetString(nb::module_::import_("jointwise.base.errors").attr("InputError").ptr(), error.what());
  }
}

}  // namespace

// One more expansion, so that NB_MODULE sees the name and not the macro that holds it.
#define JW_MODULE(name, variable) NB_MODULE(name, variable)

JW_MODULE(JOINTWISE_MODULE, module) {
  if (_import_array() < 0) throw nb::python_error();
  nb::set_leak_warnings(false);  // Models that live until exit are no leak.
  nb::register_exception_translator(translate);
  module.def("can_run_avx2", can_run_avx2);
  jw::bind_numerics(module);
  auto tree = jw::bind_model(module);
  jw::bind_muscles(module);
  jw::bind_kinematics(tree);
  jw::bind_dynamics(tree);
  jw::bind_simulation(module);
  jw::bind_poses(module);
  jw::bind_markers(module);
  jw::bind_collision(module);
  jw::bind_differential(module);
  jw::bind_retarget(module);
  jw::bind_timing(module);
}
