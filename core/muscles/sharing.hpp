// Static optimisation: minimise sum |x_j|^p such that A x = b and lower <= x <= upper, for any p >= 1.
#pragma once

#include <vector>

#include "muscles/simplex.hpp"

namespace jw {

enum class SharingStatus { kSolved, kNotConverged, kInfeasible, kUnknown };  // The last: the problem holds NaN.

// One thread's workspace. It allocates only while problems grow.
class Sharing {
 public:
  // A is (rows, columns). Unless it is solved, x is NaN.
  SharingStatus solve(const double* matrix, const double* target, const double* lower, const double* upper, int rows,
                      int columns, double exponent, double* x);

 private:
  struct Variable {
    int column;
    double sign;  // The caller's x[column] is the sum of sign * x over its variables.
    double lower, upper;
    double x, weight;  // The projection minimises sum (x - free)^2 / weight.
    double free;       // Before the bounds are applied.
    double pull;       // Its column times the direction of the multipliers.
    double previous;
    bool is_settled;
  };

  void load(const double* matrix, const double* target, const double* lower, const double* upper, int columns,
            bool split);
  bool project();
  bool find_residual(double tolerance) noexcept;
  void find_direction() noexcept;
  double best_step();
  void align_rows();
  bool descend(double exponent);
  double solve_linear(bool for_feasibility);

  int m_ = 0;
  std::vector<Variable> variables_;
  std::vector<double> columns_, target_;  // (variables, m) and (m,), with each row scaled to a largest entry of 1.
  std::vector<double> loaded_, residual_, size_, hessian_, direction_, events_, linear_;
  LinearProgram simplex_;
};

}  // namespace jw
