// What can be said about given poses of a trial, without moving them. `q` has one row a frame.
#pragma once

#include <cstdint>

#include "base/parallel.hpp"
#include "ik/markers/problem.hpp"

namespace jw {

// Writes each marker's distance and, unless it is null, the share of its weight that the loss leaves it.
void measure(const MarkerProblem& problem, const MarkerTrial& trial, const double* q, double* distance,
             double* kept_weight, const Workers& workers);

enum class Observation : std::uint8_t {
  kDetermined,
  kAmbiguous,   // It can change along with others while no marker moves.
  kUnobserved,  // It moves no marker.
};

// How well the markers that each frame shows fix each coordinate near q. Writes (frames, nv).
void observe(const MarkerProblem& problem, const MarkerTrial& trial, const double* q, Observation* result);

// Each frame's cost, plus force . gap + stiffness |gap|^2 / 2 for each closure, to second order.
struct Expansion {
  const double* loop_force;  // (frames, closures, 3)
  double stiffness;
  bool exact;        // The true Hessian, or Gauss-Newton's matrix.
  double* cost;      // Without the closures' part.
  double* gap;       // (frames, closures, 3)
  double* gradient;  // (frames, nv)
  double* hessian;   // (frames, nv, nv); only the lower triangle is written.
};

void expand(const MarkerProblem& problem, const MarkerTrial& trial, const double* q, const Expansion& out);

}  // namespace jw
