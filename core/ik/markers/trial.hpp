// Fits a whole trial. Each lane follows one stretch of frames; then the seams and the doubtful frames are
// mended. Stretches are cut by frame count alone, so the result does not depend on the number of threads.
#pragma once

#include <cstdint>

#include "base/parallel.hpp"
#include "ik/markers/problem.hpp"

namespace jw {

enum class FitStatus : std::uint8_t { kConverged, kNotConverged, kLoopOpen };

// One row a frame.
struct MarkerFit {
  double* q;
  double* cost;
  std::int32_t* iterations;
  FitStatus* status;
};

void fit_trial(const MarkerProblem& problem, const MarkerTrial& trial, const MarkerFit& fit, const Workers& workers);

}  // namespace jw
