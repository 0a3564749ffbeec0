// Four lanes in one AVX2 register. Include lanes.hpp, not this file.
#pragma once

#include <immintrin.h>

namespace jw {

struct Mask {
  __m256d v;
  Mask() = default;
  JW_INLINE Mask(__m256d value) : v(value) {}
  JW_INLINE explicit Mask(bool all) : v(_mm256_castsi256_pd(_mm256_set1_epi64x(all ? -1 : 0))) {}
};

struct Pack {
  __m256d v;
  Pack() = default;
  JW_INLINE Pack(__m256d value) : v(value) {}
  JW_INLINE Pack(double all) : v(_mm256_set1_pd(all)) {}
  JW_INLINE Pack(double a, double b, double c, double d) : v(_mm256_setr_pd(a, b, c, d)) {}
};

JW_INLINE double lane(const Pack& a, int i) {
  double value;
  std::memcpy(&value, reinterpret_cast<const char*>(&a) + i * sizeof value, sizeof value);
  return value;
}

JW_INLINE Pack operator+(const Pack& a, const Pack& b) { return _mm256_add_pd(a.v, b.v); }
JW_INLINE Pack operator-(const Pack& a, const Pack& b) { return _mm256_sub_pd(a.v, b.v); }
JW_INLINE Pack operator*(const Pack& a, const Pack& b) { return _mm256_mul_pd(a.v, b.v); }
JW_INLINE Pack operator/(const Pack& a, const Pack& b) { return _mm256_div_pd(a.v, b.v); }
JW_INLINE Pack operator-(const Pack& a) { return _mm256_xor_pd(a.v, _mm256_set1_pd(-0.0)); }
JW_INLINE Pack abs(const Pack& a) { return _mm256_andnot_pd(_mm256_set1_pd(-0.0), a.v); }
JW_INLINE Pack sqrt(const Pack& a) { return _mm256_sqrt_pd(a.v); }
JW_INLINE Pack min(const Pack& a, const Pack& b) { return _mm256_min_pd(a.v, b.v); }
JW_INLINE Pack max(const Pack& a, const Pack& b) { return _mm256_max_pd(a.v, b.v); }
JW_INLINE Pack select(const Mask& m, const Pack& a, const Pack& b) { return _mm256_blendv_pd(b.v, a.v, m.v); }

JW_INLINE Mask operator<(const Pack& a, const Pack& b) { return _mm256_cmp_pd(a.v, b.v, _CMP_LT_OQ); }
JW_INLINE Mask operator<=(const Pack& a, const Pack& b) { return _mm256_cmp_pd(a.v, b.v, _CMP_LE_OQ); }
JW_INLINE Mask operator==(const Pack& a, const Pack& b) { return _mm256_cmp_pd(a.v, b.v, _CMP_EQ_OQ); }
JW_INLINE Mask operator&&(const Mask& a, const Mask& b) { return _mm256_and_pd(a.v, b.v); }
JW_INLINE Mask operator||(const Mask& a, const Mask& b) { return _mm256_or_pd(a.v, b.v); }
JW_INLINE Mask operator!(const Mask& a) { return _mm256_xor_pd(a.v, Mask(true).v); }
JW_INLINE int bits(const Mask& m) { return _mm256_movemask_pd(m.v); }

}  // namespace jw
