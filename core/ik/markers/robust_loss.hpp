// Losses that stop a far-off marker from dragging its limb along.
#pragma once

#include "numerics/lanes.hpp"

namespace jw {

enum class Loss { kSquared, kHuber, kCauchy };

// For an error e with |e|^2 = `squared`: the loss is value / 2, its gradient weight * e, and its Hessian
// weight * I + bend * e e^T.
template <class T>
struct Damped {
  T value, weight, bend;
};

template <class T>
JW_INLINE Damped<T> apply_loss(Loss loss, double scale, const T& squared) noexcept {
  if (loss == Loss::kSquared) return {squared, T(1.0), T(0.0)};
  const double scale2 = scale * scale;
  if (loss == Loss::kHuber) {
    const T beyond = max(squared, T(scale2)), weight = scale / sqrt(beyond);
    const auto inside = squared <= scale2;
    return {select(inside, squared, 2.0 * weight * beyond - scale2), weight, select(inside, T(0.0), -weight / beyond)};
  }
  const T ratio = squared * (1 / scale2), weight = 1.0 / (1.0 + ratio);
  return {scale2 * gather<T>([&](int l) { return std::log1p(lane(ratio, l)); }), weight,
          weight * weight * (-2 / scale2)};
}

}  // namespace jw
