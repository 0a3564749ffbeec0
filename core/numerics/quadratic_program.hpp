// Small, dense, strictly convex quadratic programs, by the dual active-set method (Goldfarb and Idnani, 1983).
//
// To minimise x^T H x / 2 - b^T x: fill in hessian(), factor(), turn b into the free minimum with solve(), and
// project() that onto the constraints. One factorisation serves any number of problems. Only the constructors and
// reserve() allocate.
#pragma once

#include <span>
#include <vector>

#include "base/require.hpp"
#include "numerics/lanes.hpp"

namespace jw {

using Numbers = std::vector<double>;

// Four partial sums, which the compiler may then keep in one register.
inline double inner(const double* a, const double* b, int count) noexcept {
  double sum[4] = {};
  int i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int l = 0; l < 4; ++l) sum[l] += a[i + l] * b[i + l];
  }
  for (; i < count; ++i) sum[0] += a[i] * b[i];
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

inline void add_scaled(double* __restrict to, const double* __restrict from, double factor, int count) noexcept {
  for (int i = 0; i < count; ++i) to[i] += factor * from[i];
}

inline double norm(const Numbers& x) noexcept { return sqrt(inner(x.data(), x.data(), count_of(x))); }

inline double largest(std::span<const double> x) noexcept {
  double most = 0;
  for (const double entry : x) most = max(most, abs(entry));
  return most;
}

// lower <= (x, matrix x) <= upper: the first n constraints are bounds, and the rest are rows. Limits may be infinite or
// equal.
struct Constraints {
  explicit Constraints(int unknowns) : n(unknowns) { reserve(0); }

  void reserve(int most_rows) {
    if (count_of(lower) >= n + most_rows) return;
    lower.resize(n + most_rows), upper.resize(n + most_rows), is_settled.resize(n + most_rows);
    matrix.resize(static_cast<std::size_t>(n) * most_rows);
  }
  double* row(int r) noexcept { return matrix.data() + static_cast<std::size_t>(r) * n; }
  // Returns the new row, to be filled in.
  double* add_row(double low, double high) noexcept {
    lower[n + rows] = low, upper[n + rows] = high;
    return row(rows++);
  }

  int n, rows = 0;
  Numbers lower, upper, matrix;
  std::vector<char> is_settled;  // The solver's: active, or implied by those that are.
};

class QuadraticProgram {
 public:
  struct Active {
    int constraint;
    double multiplier;
  };

  explicit QuadraticProgram(int unknowns);

  // (n, n), in rows. Only the lower triangle is read, and factor() overwrites it.
  double* hessian() noexcept { return L_.data(); }
  void factor() noexcept;
  // b becomes H^-1 b.
  void solve(double* b) const noexcept { solve_transposed(b), solve_factor(b); }
  // Moves x to the feasible point that is nearest in the norm of H. Returns false if it finds none. Either way x ends
  // within the bounds exactly.
  bool project(Constraints& constraints, double* x) noexcept;
  // The constraints that held the last projection back.
  std::span<const Active> active() const noexcept { return active_; }

 private:
  void solve_transposed(double* b) const noexcept;
  void solve_factor(double* b) const noexcept;
  bool enforce(Constraints& constraints, int index, double shortfall, double noise, double* x) noexcept;
  double split_normal() noexcept;
  void release(int position) noexcept;

  int n_;
  Numbers L_, reciprocal_;  // H = L^T L
  // The active normals, times L^-T, are the columns of Q R. Q_ and R_ hold a column in each row.
  Numbers Q_, R_;
  Numbers normal_, across_, along_, dual_;
  std::vector<Active> active_;
};

}  // namespace jw
