// Linear programmes over {x : A x = A start, lower <= x <= upper}, from a known point of that set.
//
// A variable outside the basis may rest between its bounds, so no first phase is needed.
#pragma once

#include <vector>

namespace jw {

class LinearProgram {
 public:
  // A is (rows, columns), and its rows may depend on each other.
  void reset(const double* matrix, int rows, int columns);

  // Moves x to a minimum of cost . x, and returns that: -infinity if there is none, and NaN if it is not found.
  double minimise(const double* cost, const double* lower, const double* upper, double* x);

  // The least and the greatest value of each variable.
  void find_ranges(const double* start, const double* lower, const double* upper, double* least, double* greatest);

 private:
  void pivot(std::vector<double>& tableau, int rows, int row, int column) const noexcept;

  int rank_ = 0, columns_ = 0;
  std::vector<double> reduced_, tableau_;  // Each ends in a row for the costs. The first is kept for every start.
  std::vector<int> first_basis_, basis_;
  std::vector<double> cost_, point_;
};

}  // namespace jw
