// Four lanes in two NEON registers, on 64-bit Arm. Include lanes.hpp, not this file.
#pragma once

#include <arm_neon.h>

namespace jw {

struct Mask {
  uint64x2_t low, high;
  Mask() = default;
  JW_INLINE Mask(uint64x2_t low_, uint64x2_t high_) : low(low_), high(high_) {}
  JW_INLINE explicit Mask(bool all) : low(vdupq_n_u64(all ? ~0ull : 0)), high(low) {}
};

struct Pack {
  float64x2_t low, high;
  Pack() = default;
  JW_INLINE Pack(float64x2_t low_, float64x2_t high_) : low(low_), high(high_) {}
  JW_INLINE Pack(double all) : low(vdupq_n_f64(all)), high(low) {}
  JW_INLINE Pack(double a, double b, double c, double d)
      : low(vsetq_lane_f64(b, vdupq_n_f64(a), 1)), high(vsetq_lane_f64(d, vdupq_n_f64(c), 1)) {}
};

JW_INLINE double lane(const Pack& a, int i) {
  double value;
  std::memcpy(&value, reinterpret_cast<const char*>(&a) + i * sizeof value, sizeof value);
  return value;
}

JW_INLINE Pack operator+(const Pack& a, const Pack& b) { return {vaddq_f64(a.low, b.low), vaddq_f64(a.high, b.high)}; }
JW_INLINE Pack operator-(const Pack& a, const Pack& b) { return {vsubq_f64(a.low, b.low), vsubq_f64(a.high, b.high)}; }
JW_INLINE Pack operator*(const Pack& a, const Pack& b) { return {vmulq_f64(a.low, b.low), vmulq_f64(a.high, b.high)}; }
JW_INLINE Pack operator/(const Pack& a, const Pack& b) { return {vdivq_f64(a.low, b.low), vdivq_f64(a.high, b.high)}; }
JW_INLINE Pack operator-(const Pack& a) { return {vnegq_f64(a.low), vnegq_f64(a.high)}; }
JW_INLINE Pack abs(const Pack& a) { return {vabsq_f64(a.low), vabsq_f64(a.high)}; }
JW_INLINE Pack sqrt(const Pack& a) { return {vsqrtq_f64(a.low), vsqrtq_f64(a.high)}; }
JW_INLINE Pack select(const Mask& m, const Pack& a, const Pack& b) {
  return {vbslq_f64(m.low, a.low, b.low), vbslq_f64(m.high, a.high, b.high)};
}

JW_INLINE Mask operator<(const Pack& a, const Pack& b) { return {vcltq_f64(a.low, b.low), vcltq_f64(a.high, b.high)}; }
JW_INLINE Mask operator<=(const Pack& a, const Pack& b) { return {vcleq_f64(a.low, b.low), vcleq_f64(a.high, b.high)}; }
JW_INLINE Mask operator==(const Pack& a, const Pack& b) { return {vceqq_f64(a.low, b.low), vceqq_f64(a.high, b.high)}; }
JW_INLINE Mask operator&&(const Mask& a, const Mask& b) { return {vandq_u64(a.low, b.low), vandq_u64(a.high, b.high)}; }
JW_INLINE Mask operator||(const Mask& a, const Mask& b) { return {vorrq_u64(a.low, b.low), vorrq_u64(a.high, b.high)}; }
JW_INLINE Mask operator!(const Mask& a) { return {vceqzq_u64(a.low), vceqzq_u64(a.high)}; }

// Where either is NaN the kernels count on getting `b`. NEON's own minimum and maximum would give NaN.
JW_INLINE Pack min(const Pack& a, const Pack& b) { return select(a < b, a, b); }
JW_INLINE Pack max(const Pack& a, const Pack& b) { return select(b < a, a, b); }

JW_INLINE int bits(const Mask& m) {
  const std::uint32_t values[kLanes] = {1, 2, 4, 8};
  return static_cast<int>(vaddvq_u32(vandq_u32(vcombine_u32(vmovn_u64(m.low), vmovn_u64(m.high)), vld1q_u32(values))));
}

}  // namespace jw
