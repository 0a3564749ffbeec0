// Small dense least-squares problems, without pivoting, so that they run in lanes.
#pragma once

#include "numerics/lanes.hpp"

namespace jw {

// x = J^T (J J^T + damping I)^-1 e, for J of (m, n) in rows. `work` holds m (m + 2) numbers.
// Returns the least pivot, which is small where J has lost rank. kRows and kColumns, if not 0, must equal m and n,
// and let loops unroll.
template <int kRows, int kColumns = 0, class T>
T damped_solve(int rows, int columns, const T* J, const T* e, const T& damping, T* x, T* work) noexcept {
  const int m = kRows ? kRows : rows, n = kColumns ? kColumns : columns;
  T *const L = work, *const reciprocal = L + m * m, *const y = reciprocal + m;
  for (int i = 0; i < m; ++i) {
    for (int k = 0; k <= i; ++k) {
      T sum = i == k ? damping : T(0.0);
      for (int j = 0; j < n; ++j) sum += J[i * n + j] * J[k * n + j];
      L[i * m + k] = sum;
    }
    y[i] = e[i];
  }
  T least(kInfinity);
  for (int k = 0; k < m; ++k) {  // L D L^T, with the columns of L D left in place.
    const T pivot = max(L[k * m + k], damping);
    least = min(least, pivot), reciprocal[k] = 1.0 / pivot;
    for (int i = k + 1; i < m; ++i) {
      const T factor = L[i * m + k] * reciprocal[k];
      for (int c = k + 1; c <= i; ++c) L[i * m + c] -= factor * L[c * m + k];
      y[i] -= factor * y[k];
    }
  }
  for (int k = m - 1; k >= 0; --k) {
    for (int i = m - 1; i > k; --i) y[k] -= L[i * m + k] * y[i];
    y[k] *= reciprocal[k];
  }
  for (int j = 0; j < n; ++j) {
    T sum(0.0);
    for (int i = 0; i < m; ++i) sum += J[i * n + j] * y[i];
    x[j] = sum;
  }
  return least;
}

// x = J^+ e. Jacobi rotations make the rows orthogonal; each is then a singular value times a right singular vector.
// `work` holds m (n + 1) numbers.
template <class T>
void pseudoinverse_solve(int m, int n, const T* J, const T* e, T* x, T* work) noexcept {
  constexpr double kNegligible = 1e-24;  // Of a squared singular value, against their sum.
  const auto row = [&](int i) { return work + i * (n + 1); };
  const auto product = [&](int a, int b) {
    T sum(0.0);
    for (int j = 0; j < n; ++j) sum += row(a)[j] * row(b)[j];
    return sum;
  };
  T floor(0.0);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) row(i)[j] = J[i * n + j];
    row(i)[n] = e[i], floor += product(i, i) * kNegligible;
  }
  bool turned = true;
  for (int sweep = 0; sweep < 30 && turned; ++sweep) {
    turned = false;
    for (int a = 0; a < m; ++a) {
      for (int b = a + 1; b < m; ++b) {
        const T aa = product(a, a), bb = product(b, b), ab = product(a, b);
        const auto turns = ab * ab > aa * bb * 1e-30 && min(aa, bb) > floor * 1e-8;
        if (!any(turns)) continue;
        turned = true;
        const T half = (bb - aa) * 0.5, root = sqrt(half * half + ab * ab);
        const T tan = select(turns, ab / (half + select(half < 0.0, -root, root)), T(0.0));
        const T cos = 1.0 / sqrt(1.0 + tan * tan), sin = tan * cos;
        for (int j = 0; j <= n; ++j) {
          const T first = row(a)[j], second = row(b)[j];
          row(a)[j] = first * cos - second * sin, row(b)[j] = first * sin + second * cos;
        }
      }
    }
  }
  for (int j = 0; j < n; ++j) x[j] = T(0.0);
  for (int i = 0; i < m; ++i) {
    const T norm2 = product(i, i), gain = select(norm2 > floor, row(i)[n] / norm2, T(0.0));
    for (int j = 0; j < n; ++j) x[j] += row(i)[j] * gain;
  }
}

// Makes the first `count` columns upper triangular by Householder reflections, which act on all columns.
// What lies below the diagonal is left as rubbish.
template <class T, int kColumns, int kRows>
void triangulate(T (&a)[kColumns][kRows], int count) noexcept {
  for (int k = 0; k < count; ++k) {
    T* const v = a[k];
    T norm2(1e-300);
    for (int i = k; i < kRows; ++i) norm2 += v[i] * v[i];
    const T diagonal = select(v[k] < 0.0, sqrt(norm2), -sqrt(norm2));
    v[k] -= diagonal;
    const T scale = 1.0 / (diagonal * v[k]);
    for (int c = k + 1; c < kColumns; ++c) {
      T along(0.0);
      for (int i = k; i < kRows; ++i) along += v[i] * a[c][i];
      along *= scale;
      for (int i = k; i < kRows; ++i) a[c][i] += v[i] * along;
    }
    v[k] = diagonal;
  }
}

}  // namespace jw
