// Proof that a whole motion is free, by conservative advancement (Mirtich, 1996).
//
// The motion is integrate(q, t * step) for t from 0 to 1. A pair that is a gap apart along some direction, and cannot
// close along it faster than some speed, needs no second look before gap / speed has passed.
#pragma once

#include "collision/scene.hpp"

namespace jw {

// Advancing only ever nears a contact. It stops where a pair is within this of the margin, or at most twice this.
inline constexpr double kSweepTolerance = 5e-6;  // m

struct SweepResult {
  int pair;         // The one that stopped the motion; -1 if all of it is free.
  double fraction;  // Before this t every pair is farther apart than the margin; 1 if all of it is free.
};

// One thread's workspace. It has its own poses, and leaves the caller's alone.
class Sweep {
 public:
  // Allocates, unless it is bound to this scene already. Nothing else does.
  void bind(const CollisionScene& scene);
  void remember() { work_.remember(); }

  // For each solid, a bound on the length of the path of any of its points, in the world. It holds for a part t of
  // the step when scaled by t. Valid until the next call.
  std::span<const double> travel(const double* q, const double* step) noexcept;

  // `extra`, if given, is added to the margin of each pair. A margin may be negative, to let a motion out of an overlap
  // go no deeper.
  // `poll` is called now and then, and may throw; nothing else does.
  SweepResult check(
      const double* q, const double* step, double margin, std::span<const double> extra = {}, void (*poll)() = [] {});

 private:
  // How an axis moves its child: bounds on the speeds over the whole motion, and where they point at present.
  struct AxisMotion {
    double turn = 0, slide = 0;
    Vector about = Vector::zero(), along = Vector::zero();
    double turn_from_world = 0;  // The sum of `turn` over it and the axes above it.
  };
  struct Watch {
    int pair;
    double free_until, renew_from;
  };

  void begin(const double* q, const double* step) noexcept;
  void bound_rates(const double* step) noexcept;
  void move_to(const double* q, const double* step, double t) noexcept;
  void aim_axes(const double* step) noexcept;
  double speed(int solid, int base, const Vector* normal, double span) const noexcept;
  double free_span(const CollisionScene::Pair& pair, const Separation& apart, double margin,
                   double most) const noexcept;

  const CollisionScene* scene_ = nullptr;
  std::uint64_t identity_ = 0;
  State<double> state_;
  CollisionWork work_;
  std::vector<double> rate_;  // For each node of the graph, a bound on |d value / dt|.
  std::vector<AxisMotion> motion_;
  std::vector<double> travel_, part_, q_;
  std::vector<Watch> watched_;
};

}  // namespace jw
