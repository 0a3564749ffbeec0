// Triangles in a tree of boxes. A point is a triangle whose corners coincide.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "numerics/spatial.hpp"

namespace jw {

class TriangleTree {
 public:
  using Corner = Vec3<double>;
  // What a triangle's surface encloses: nothing; where rays cross it more often out than in; or an odd number of times.
  enum class Surface { kOpen, kWound, kUnwound };
  struct Triangle {
    std::array<Corner, 3> corners;
    Surface surface;
  };
  // An inner box's first child follows it.
  struct Box {
    Corner centre, half;
    std::int32_t second, triangle;  // The second is 0 in a leaf.
  };

  // `probes` has a point of each connected part.
  TriangleTree(std::vector<Triangle> triangles, std::vector<Corner> probes);

  bool encloses(const Corner& point) const noexcept;
  Corner farthest(const Corner& direction) const noexcept;

  std::vector<Triangle> triangles;
  std::vector<Box> boxes;
  std::vector<Corner> probes;
  bool is_closed = false;  // In any part.

 private:
  void build(int first, int end);
  void cross_ray(int box, const Corner& from, int& winding, int& crossings) const noexcept;
};

}  // namespace jw
