#pragma once
#include "numerics/spatial.hpp"
namespace jw {
inline Mat3<double> transposed(const Mat3<double>& m) {
  return {{m.x.x, m.y.x, m.z.x}, {m.x.y, m.y.y, m.z.y}, {m.x.z, m.y.z, m.z.z}};
}
inline const char* read_pose(const double* m, Pose<double>& X) {
  X = Pose<double>::load(m);
  return nullptr;
}
inline bool are_moderate(const double* numbers, int count) {
  for (int i = 0; i < count; ++i)
    if (!(abs(numbers[i]) <= 1e12)) return false;
  return true;
}
}  // namespace jw
