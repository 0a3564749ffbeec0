// How deep two kernels overlap, by the expanding polytope algorithm (van den Bergen, 2001).
//
// A polytope grows inside the set of differences, always at its face nearest to the origin, until that face lies on
// the set's boundary. Distances are signed, so the first tetrahedron need not hold the origin.
#pragma once

#include "collision/gjk.hpp"

namespace jw {

// Two shapes are `gap` apart along `normal`, which points from the first to the second. That is never more than their
// signed distance.
struct Separation {
  double gap;
  Vector normal;
};

class Polytope {
 public:
  Polytope();

  // The direction in which the kernels overlap least.
  Separation least_overlap(const Difference& set) noexcept;

 private:
  struct Face {
    Vector normal;     // Outward.
    int corner[3];     // Anticlockwise from outside.
    int neighbour[3];  // Across the edge from corner[i] to the next.
  };
  struct Edge {
    int from, to, outside;
  };

  Vector probe(const Difference& set, const Vector& outward) noexcept;
  bool start(const Difference& set) noexcept;
  int add_face(int a, int b, int c) noexcept;
  void remove_visible(int face, int first_edge, const Vector& point) noexcept;
  bool expand(int face, const Vector& point) noexcept;

  std::vector<Vector> corners_;
  std::vector<Face> faces_;
  std::vector<double> distance_;  // Of each face's plane; infinite once it is removed.
  std::vector<int> vacant_;
  std::vector<Edge> horizon_;
  Separation best_;
};

}  // namespace jw
