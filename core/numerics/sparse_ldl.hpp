// L^T D L factorisation of symmetric matrices with a fixed pattern. Rows are eliminated last to first, so a
// tree whose parents come before their children makes no fill.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "numerics/lanes.hpp"

namespace jw {

// Matrices are stored as their whole lower triangle, in rows; only entries of the pattern are touched.
inline int slot_of(int i, int j) noexcept { return i >= j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i; }
inline int triangle_size(int n) noexcept { return n * (n + 1) / 2; }

class Pattern {
 public:
  Pattern() = default;

  // `nonzero` has a flag for each slot; the diagonal and the fill are added.
  Pattern(int n, std::vector<char> nonzero) : rows_(n) {
    for (int k = n - 1; k >= 0; --k) {
      for (int j = 0; j < k; ++j) {
        if (nonzero[slot_of(k, j)]) rows_[k].push_back(j);
      }
      for (int j : rows_[k]) nonzero[slot_of(rows_[k].back(), j)] = 1;
      for (int j : rows_[k]) slots_.push_back(slot_of(k, j));
      slots_.push_back(slot_of(k, k));
    }
  }

  int size() const noexcept { return static_cast<int>(rows_.size()); }
  std::span<const int> row(int k) const noexcept { return rows_[k]; }  // Columns left of the diagonal, rising.
  std::span<const int> slots() const noexcept { return slots_; }

  // Leaves L below the diagonal and 1 / D on it. Returns the lanes whose matrix is positive definite.
  template <class T>
  MaskOf<T> factor(T* matrix) const noexcept {
    MaskOf<T> positive(true);
    for (int k = size() - 1; k >= 0; --k) {
      T* const pivot_row = matrix + triangle_size(k);
      const std::span<const int> columns = row(k);
      positive = positive && pivot_row[k] > 0.0;
      const T inverse = pivot_row[k] = 1.0 / pivot_row[k];
      for (int at = static_cast<int>(columns.size()) - 1; at >= 0; --at) {
        const int i = columns[at];
        const T ratio = pivot_row[i] * inverse;
        T* const target = matrix + triangle_size(i);
        for (int j : columns.first(at + 1)) target[j] -= ratio * pivot_row[j];
        pivot_row[i] = ratio;
      }
    }
    return positive;
  }

  // Replaces the right-hand side x with the solution.
  template <class T>
  void solve(const T* factors, T* x) const noexcept {
    for (int k = size() - 1; k >= 0; --k) {
      const T* const factor_row = factors + triangle_size(k);
      const T x_k = x[k];
      for (int j : row(k)) x[j] -= factor_row[j] * x_k;
    }
    for (int k = 0; k < size(); ++k) {
      const T* const factor_row = factors + triangle_size(k);
      T sum = x[k] * factor_row[k];
      for (int j : row(k)) sum -= factor_row[j] * x[j];
      x[k] = sum;
    }
  }

 private:
  std::vector<std::vector<int>> rows_;
  std::vector<int> slots_;
};

// Added to a diagonal entry, this takes its unknown out of the system, lane by lane, without a branch.
inline constexpr double kPinned = 1e40;

}  // namespace jw
