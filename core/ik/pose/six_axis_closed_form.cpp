// Three axes that meet keep a point fixed, and three parallel ones a plane. The other three joints must carry that
// point or plane to its place. Turning about the middle one of them changes neither its height nor its distance, which
// gives two equations in the outer two angles. One solution a lane.
#include "ik/pose/six_axis_loop.hpp"

namespace jw {
namespace {

// A circle this small counts as a continuum: rounding in the target comes out of a crossing as its square root.
constexpr double kSmallRadius = 1e-5;
constexpr double kMergedRadius = 1e-3;   // The same where outer solutions merge, which takes the root again.
constexpr double kRoundedAngles = 1e-4;  // A greater defect may leave nothing of the ideal arm's continuum.

using Waves = std::array<Wave<double>, 2>;

struct AnglePair {
  Angle<Pack> first, second;
};

Wave<Pack> in_lanes(const Wave<double>& w) { return {w.constant, w.cos, w.sin}; }
Wave<double> mix(const Waves& w, double a, double b) {
  return {a * w[0].constant + b * w[1].constant, a * w[0].cos + b * w[1].cos, a * w[0].sin + b * w[1].sin};
}
double power(const Wave<double>& w) { return w.cos * w.cos + w.sin * w.sin; }
double area(const Waves& w) { return w[0].cos * w[1].sin - w[0].sin * w[1].cos; }
// The waves trace an ellipse; this is about its lesser radius.
double width(const Waves& w) { return abs(area(w)) / sqrt(power(w[0]) + power(w[1]) + 1e-300); }

// Where b's ellipse is flat, one mix of the equations is free of its angle.
AnglePair cross_flat(const Waves& a, const Waves& b, double blur, Margins<Pack>& margins) {
  const Wave<double>& larger = b[power(b[1]) > power(b[0])];
  const Angle<double> along =
      direction_of(b[0].cos * larger.cos + b[0].sin * larger.sin, b[1].cos * larger.cos + b[1].sin * larger.sin);
  const Wave<double> a_across = mix(a, -along.sin, along.cos), b_along = mix(b, along.cos, along.sin);
  const Wave<Pack> a_along = in_lanes(mix(a, along.cos, along.sin));
  const Pack sign(1, 1, -1, -1);
  Angle<Pack> first = crossing(in_lanes(a_across), Pack(mix(b, -along.sin, along.cos).constant), sign, margins);
  // Two flat ellipses on one line leave a's angle free, but only where they overlap.
  if (power(a_across) < blur * blur) {
    Margins<Pack> unused;
    const Angle<Pack> central = crossing(a_along, Pack(b_along.constant), sign, unused);
    const Mask misses = abs(a_along.at(first) - b_along.constant) > Pack(sqrt(power(b_along)));
    first = {select(misses, central.cos, first.cos), select(misses, central.sin, first.sin)};
  }
  return {first, crossing(in_lanes(b_along), a_along.at(first), Pack(1, -1, 1, -1), margins)};
}

// Otherwise the cosine and sine of b's angle are waves in a's, and their squares must add up to 1: a quartic.
AnglePair cross_round(const Waves& a, const Waves& b, Margins<Pack>& margins) {
  const double scale = 1 / area(b);
  const Waves gap{
      {{a[0].constant - b[0].constant, a[0].cos, a[0].sin}, {a[1].constant - b[1].constant, a[1].cos, a[1].sin}}};
  const Waves unit{mix(gap, b[1].sin * scale, -b[0].sin * scale), mix(gap, -b[1].cos * scale, b[0].cos * scale)};
  Complex<double> c[3] = {{-1, 0}, {0, 0}, {0, 0}};
  for (const Wave<double>& w : unit) {
    const Complex<double> half{w.cos / 2, -w.sin / 2};
    c[0].re += w.constant * w.constant + 2 * half.norm2();
    c[1] = c[1] + half * (2 * w.constant);
    c[2] = c[2] + half * half;
  }
  if (c[2].norm2() < 1e-24) c[2].re = 1e-12;  // Two circles: two of the roots are at infinity.
  const Complex<Pack> z = circle_roots<4>(c, 2).packs[0];
  const Angle<Pack> first = direction_of(z.re, z.im);
  Pack length;
  const Angle<Pack> second = direction_of(in_lanes(unit[0]).at(first), in_lanes(unit[1]).at(first), &length);
  // Two solutions merge where the ellipses touch.
  const auto slope = [](const Wave<double>& w, const Angle<Pack>& at) { return w.sin * at.cos - w.cos * at.sin; };
  const Pack skew = slope(a[0], first) * slope(b[1], second) - slope(a[1], first) * slope(b[0], second);
  const Pack miss = abs(length - 1.0) * sqrt(power(b[0]) + power(b[1]));
  margins.slack = select(miss < Pack(1e-7), skew * skew, -miss);
  margins.radius = min(margins.radius, sqrt(c[0].norm2() + c[1].norm2() + c[2].norm2()));
  return {first, second};
}

// Solves a[i](first) = b[i](second). An ellipse narrower than `blur` is taken to be flat.
AnglePair cross_ellipses(const Waves& a, const Waves& b, double blur, Margins<Pack>& margins) {
  const bool a_is_flat = width(a) < blur, b_is_flat = width(b) < blur, flat = a_is_flat || b_is_flat;
  const bool a_is_longer = power(a[0]) + power(a[1]) > power(b[0]) + power(b[1]);
  const bool swap = flat ? a_is_flat && (!b_is_flat || a_is_longer) : width(a) > width(b);
  const Waves &one = swap ? b : a, &other = swap ? a : b;
  const AnglePair pair = flat ? cross_flat(one, other, blur, margins) : cross_round(one, other, margins);
  return swap ? AnglePair{pair.second, pair.first} : pair;
}

// A point, or the plane of the x with normal . x = offset.
struct Element {
  bool is_point;
  Vec3<double> vector;
  double offset;

  Element moved(const Pose<double>& X) const {
    const Vec3<double> turned = X.R * vector;
    return is_point ? Element{true, turned + X.p, 0} : Element{false, turned, offset + dot(turned, X.p)};
  }
  // The two numbers that a turn about z keeps, of X Z(theta) element.
  Waves invariants(const Pose<double>& X) const {
    Waves waves{wave_of(transposed(X.R).z, vector), wave_of(transpose_times(X.R, X.p), vector)};
    if (is_point) waves[0].constant += X.p.z;
    waves[1].constant += is_point ? (dot(X.p, X.p) + dot(vector, vector)) / 2 : offset;
    return waves;
  }
  Vec3<Pack> vector_at(const Pose<double>& X, const Angle<Pack>& angle) const {
    const Vec3<Pack> turned = angle * spread<Pack>(vector);
    return is_point ? X * turned : X.R * turned;
  }
};

// The point of the z axis nearest the z axis of X.
Element meeting_point(const Pose<double>& X) {
  const Vec3<double>& d = X.R.z;
  return {true, {0, 0, (X.p.z - d.z * dot(X.p, d)) / (1 - d.z * d.z)}, 0};
}

}  // namespace

ClosedFormVerdict solve_closed_form(const Loop& loop, AxisTriple triple, double defect, std::vector<Seed>& seeds) {
  const auto& L = loop.link;
  const bool meet = triple == AxisTriple::kMeet;
  // The element, as the triple's first and last frames see it.
  const Element at_last = meet ? meeting_point(inverse(L[4])) : Element{false, {0, 0, 1}, 0};
  Element at_first = meet ? meeting_point(L[3]) : at_last.moved(L[3] * L[4]);
  if (!meet) at_first.vector = {0, 0, at_first.vector.z < 0 ? -1.0 : 1.0};
  const Pose<double> back = inverse(L[0]), closing = inverse(L[5]);
  const Element goal = at_last.moved(closing), carried = at_first.moved(L[2]);

  const double blur = 20 * defect + 1e-6;
  const Waves wanted_waves = goal.invariants(back), carried_waves = carried.invariants(L[1]);
  Margins<Pack> outer;
  const AnglePair pair = cross_ellipses(wanted_waves, carried_waves, blur, outer);
  std::array<Angle<Pack>, 6> angle;
  angle[0] = -pair.first, angle[2] = pair.second;
  angle[1] = turn_between(carried.vector_at(L[1], angle[2]), goal.vector_at(back, pair.first), outer);

  // What is left for the triple: Z_3 L_3 Z_4 L_4 Z_5. Z_5 does not move its z axis, nor its origin.
  Pose<Pack> rest = spread<Pack>(closing);
  for (int i = 0; i < 3; ++i) rest = inverse(L[i]) * (-angle[i] * rest);
  const Element end{!meet, meet ? L[4].R.z : L[4].p, 0};
  const Vec3<Pack> wanted = meet ? rest.R.z : rest.p;
  const Wave<Pack> wave = in_lanes(end.invariants(L[3])[!meet]);
  const Pack value = meet ? wanted.z : dot(wanted, wanted) * 0.5;

  // An ellipse that is taken to be flat, and is not, departs from the ideal too.
  const double least_width = min(width(wanted_waves), width(carried_waves));
  const Pack reach(blur + (least_width < blur ? 20 * least_width : 0));
  const bool outer_is_free = any(outer.slack > -reach && outer.radius < Pack(kNoRadius));
  ClosedFormVerdict verdict{outer_is_free, any(abs(outer.slack) < reach)};
  for (const double sign : {1.0, -1.0}) {
    Margins<Pack> margins = outer;
    angle[4] = crossing(wave, value, Pack(sign), margins);
    angle[3] = turn_between(end.vector_at(L[3], angle[4]), wanted, margins);
    const Vec3<Pack> x = transpose_times(L[4].R, -angle[4] * transpose_times(L[3].R, -angle[3] * rest.R.x));
    angle[5] = direction_of(x.x, x.y);
    // Where an outer angle is free, another value of it may bring the triple within reach.
    const Mask near = select(outer.radius * outer.radius < reach, outer.slack, margins.slack) > -reach;
    verdict.continuum |=
        any(near && margins.radius < select(abs(outer.slack) < Pack(1e-12), kMergedRadius, Pack(kSmallRadius)));
    verdict.doubtful |= any(near && (margins.slack < reach || margins.radius * margins.radius < reach));
    add_seeds(loop, angle, near, seeds);
  }
  // The quartic's slack is too rough a measure to rule out what the defect might add.
  verdict.doubtful |= least_width >= blur || verdict.continuum;
  verdict.continuum &= defect < kRoundedAngles;
  verdict.doubtful &= defect > 1e-9;
  return verdict;
}

}  // namespace jw
