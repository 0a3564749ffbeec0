// Four lanes in plain C++, which compilers map to SSE2. Include lanes.hpp, not this file.
#pragma once

namespace jw {

struct Mask {
  int v;  // One bit a lane.
  Mask() = default;
  JW_INLINE explicit Mask(bool all) : v(all ? 15 : 0) {}
  JW_INLINE Mask(bool a, bool b, bool c, bool d) : v(a | b << 1 | c << 2 | d << 3) {}
};

struct alignas(16) Pack {
  double v[kLanes];
  Pack() = default;
  JW_INLINE Pack(double all) : v{all, all, all, all} {}
  JW_INLINE Pack(double a, double b, double c, double d) : v{a, b, c, d} {}
};

JW_INLINE double lane(const Pack& a, int i) { return a.v[i]; }
JW_INLINE int bits(const Mask& m) { return m.v; }

template <class Result, class F>
JW_INLINE Result each(F&& f) {
  return Result(f(0), f(1), f(2), f(3));
}
#define JW_EACH(Result, expression) return each<Result>([&](int i) { return expression; })

JW_INLINE Pack operator+(const Pack& a, const Pack& b) { JW_EACH(Pack, a.v[i] + b.v[i]); }
JW_INLINE Pack operator-(const Pack& a, const Pack& b) { JW_EACH(Pack, a.v[i] - b.v[i]); }
JW_INLINE Pack operator*(const Pack& a, const Pack& b) { JW_EACH(Pack, a.v[i] * b.v[i]); }
JW_INLINE Pack operator/(const Pack& a, const Pack& b) { JW_EACH(Pack, a.v[i] / b.v[i]); }
JW_INLINE Pack operator-(const Pack& a) { JW_EACH(Pack, -a.v[i]); }
JW_INLINE Pack abs(const Pack& a) { JW_EACH(Pack, std::abs(a.v[i])); }
JW_INLINE Pack sqrt(const Pack& a) { JW_EACH(Pack, std::sqrt(a.v[i])); }
JW_INLINE Pack min(const Pack& a, const Pack& b) { JW_EACH(Pack, a.v[i] < b.v[i] ? a.v[i] : b.v[i]); }
JW_INLINE Pack max(const Pack& a, const Pack& b) { JW_EACH(Pack, a.v[i] > b.v[i] ? a.v[i] : b.v[i]); }
JW_INLINE Pack select(const Mask& m, const Pack& a, const Pack& b) { JW_EACH(Pack, (m.v >> i) & 1 ? a.v[i] : b.v[i]); }

JW_INLINE Mask operator<(const Pack& a, const Pack& b) { JW_EACH(Mask, a.v[i] < b.v[i]); }
JW_INLINE Mask operator<=(const Pack& a, const Pack& b) { JW_EACH(Mask, a.v[i] <= b.v[i]); }
JW_INLINE Mask operator==(const Pack& a, const Pack& b) { JW_EACH(Mask, a.v[i] == b.v[i]); }
#undef JW_EACH

JW_INLINE Mask operator&&(Mask a, Mask b) { return a.v &= b.v, a; }
JW_INLINE Mask operator||(Mask a, Mask b) { return a.v |= b.v, a; }
JW_INLINE Mask operator!(Mask a) { return a.v ^= 15, a; }

}  // namespace jw
