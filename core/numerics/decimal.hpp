// Finite numbers as text. A long trial's tables hold a hundred million of them.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>

namespace jw {

inline constexpr int kLongestDecimal = 32, kMostDigits = 12;

// As Python's repr: the fewest digits that read back as the same number.
inline char* write_exactly(char* to, double x) noexcept {
  const bool is_plain = x == 0 || (std::abs(x) >= 1e-4 && std::abs(x) < 1e16);
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  char* end = std::to_chars(to, to + kLongestDecimal, x, format).ptr;
  if (is_plain && std::find(to, end, '.') == end) *end++ = '.', *end++ = '0';
  return end;
}

// As printf's %g. Numbers that need no exponent and are not near a tie are rounded as integers, in a third of the time.
inline char* write_rounded(char* to, double x, int digits) noexcept {
  static constexpr double kPowers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const double size = std::abs(x);
  const int decimals = digits + (size < 1) + (size < 0.1) + (size < 0.01) + (size < 0.001) - 1 - (size >= 10) -
                       (size >= 100) - (size >= 1000);
  const double scaled = size >= 1e-4 && size < 1e4 && decimals >= 0 ? size * kPowers[decimals] : 0;
  const auto whole = static_cast<std::int64_t>(scaled + 0.5);
  if (!(scaled > kPowers[digits - 1] && scaled < kPowers[digits] - 1 && std::abs(scaled - whole) < 0.499)) {
    return std::to_chars(to, to + kLongestDecimal, x, std::chars_format::general, digits).ptr;
  }
  *to = '-', to += x < 0;
  const int leading = digits - decimals;  // Digits before the point.
  char* end;
  if (leading > 0) {
    end = std::to_chars(to + 1, to + 1 + digits, whole).ptr;
    for (int i = 0; i < leading; ++i) to[i] = to[i + 1];
    to[leading] = '.';
  } else {
    std::copy_n("0.000", 5, to);
    end = std::to_chars(to + 2 - leading, to + 2 - leading + digits, whole).ptr;
  }
  while (end[-1] == '0') --end;
  return end - (end[-1] == '.');
}

}  // namespace jw
