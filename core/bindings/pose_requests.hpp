// The targets and starts of a call to pose IK, checked and broadcast.
#pragma once

#include "bindings/batch.hpp"
#include "ik/pose/solver.hpp"

namespace jw {

// Whether none is NaN, infinite or beyond 1e12.
bool are_moderate(const double* numbers, int count);

// Reads a 4x4 matrix.
// Returns what is wrong with it, if anything. A rotation typed with few decimals becomes the nearest true one.
const char* read_pose(const double* m, Pose<double>& X);

class Requests {
 public:
  // Targets are (..., 4, 4), or, if `stacked`, (..., the problem's targets, 4, 4).
  Requests(const PoseProblem& problem, nb::handle targets, nb::handle starts, bool stacked);

  Shape batch() const noexcept { return batch_; }
  std::size_t count() const noexcept { return count_; }
  PoseRequests view() const noexcept { return {poses_.data(), arrays_[1].data(), stride_}; }

 private:
  std::array<Array, 2> arrays_;
  Shape batch_;
  std::size_t count_ = 1, stride_ = 0;
  std::vector<Pose<double>> poses_;
};

// Calls work(first, end, piece) for stretches of `size` targets, on several threads and without the GIL.
template <class Work>
void in_pieces(std::size_t count, std::size_t size, Work&& work) {
  const std::size_t pieces = (count + size - 1) / size;
  const Workers workers = pieces > 1 ? workers_for(pieces) : Workers();
  const nb::gil_scoped_release release;
  if (pieces == 1) return work(0, count, 0);
  workers.run(pieces, [&](std::size_t piece) { work(piece * size, std::min(count, (piece + 1) * size), piece); });
}

}  // namespace jw
