// The velocity that the tasks want, before the limits on this one step have their say.
//
// Asking for the whole error in one step would overshoot for ever under an acceleration limit. So each part first finds
// how far the joints have to go, and then asks for no more speed than can be shed on the way.
#pragma once

#include "ik/differential/tasks.hpp"

namespace jw {

class Aim {
 public:
  // `rows` is the caller's, placed and differentiated at the present q. It adds up to `most_rows` to the room.
  Aim(const ServoProblem& problem, const TaskRows& rows, int most_rows);

  // Starts from no motion. q and the targets must outlive the calls that follow. Errors are closed in
  // `time_left`, s, and no sooner.
  void begin(const double* q, const Pose<double>* targets, double time_left) noexcept;
  // Adds the motion that closes an error, (rows,).
  void approach(const Numbers& error) noexcept;
  // Adds the motion that gives a twist, (rows,), or the share of it that is safe near a singularity, which it returns.
  double follow(const Numbers& twist) noexcept;
  // The multiple of an error, in 1/s, that may be followed as a twist without overshoot.
  double straight_rate(const Numbers& error) noexcept;
  // Adds motion towards a posture, (nq,), that leaves the tasks alone.
  void settle(const double* posture) noexcept;

  // Displacements from q that stay within the limits and off the obstacles. It must allow zero. begin() sets the
  // bounds.
  Constraints room;
  Numbers velocity;
  Numbers spare_velocity;  // The posture's part of it.
  // Factored by approach() and follow(): its norm says how much a change of velocity harms the tasks.
  QuadraticProgram metric;
  bool is_escaping = false;  // It leaves a singular pose by a motion that serves the tasks only to second order.

 private:
  double rate_for(const Numbers& displacement, bool limits_speed = true) const noexcept;
  bool least_squares(const TaskRows& rows, QuadraticProgram& program, const Numbers& wanted, double damping,
                     Numbers& result) noexcept;
  void exact_velocity(const TaskRows& rows, QuadraticProgram& program, const Numbers& twist, Numbers& result) noexcept;
  void place_probe(const Numbers& direction, double length) noexcept;
  void share_out(const Numbers& error) noexcept;
  void dare(const Numbers& error, double damping) noexcept;
  void fence_edges(const Numbers& error) noexcept;
  void fence_edge(const Numbers& error) noexcept;
  bool escape(const Numbers& lost) noexcept;

  const ServoProblem& problem_;
  const TaskRows& rows_;
  const int n_;
  const double* q_ = nullptr;
  const Pose<double>* targets_ = nullptr;
  double time_left_ = 0, run_up_ = 0;  // s
  Constraints near_;
  TaskRows probe_;
  QuadraticProgram spare_;
  Numbers way_, other_, move_, weakest_, cautious_, probe_q_, lost_, scaled_, part_;
};

}  // namespace jw
