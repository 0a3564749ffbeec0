#include "bindings/pose_requests.hpp"

namespace jw {
namespace {

constexpr double kFarthest = 1e12;

[[noreturn]] void refuse(const char* name, Shape batch, std::size_t n, const char* fault) {
  std::string index;
  for (std::size_t k = batch.size(); k-- > 0; n /= batch[k]) {
    index = std::to_string(n % batch[k]) + (index.empty() ? "" : ", ") + index;
  }
  throw InputError(name + (batch.empty() ? "" : "[" + index + "]") + " " + fault);
}

}  // namespace

bool are_moderate(const double* numbers, int count) {
  return std::all_of(numbers, numbers + count, [](double x) { return abs(x) <= kFarthest; });
}

const char* read_pose(const double* m, Pose<double>& X) {
  if (!are_moderate(m, 16)) return "holds NaN, infinity or a number beyond 1e12";
  if (abs(m[12]) + abs(m[13]) + abs(m[14]) + abs(m[15] - 1) > 1e-9) {
    return "is no pose: it does not end in the row 0 0 0 1. Check whether it is transposed";
  }
  X = Pose<double>::load(m);
  for (Mat3<double>& R = X.R;;) {
    Mat3<double> excess = transposed(R) * R;
    excess.x.x -= 1, excess.y.y -= 1, excess.z.z -= 1;
    const double size2 = dot(excess.x, excess.x) + dot(excess.y, excess.y) + dot(excess.z, excess.z);
    if (size2 > 2.5e-5 || dot(cross(R.x, R.y), R.z) < 0)
      return "is no pose: its axes are not orthonormal and right-handed";
    if (size2 < 1e-28) return nullptr;
    R += R * Mat3<double>{excess.x * -0.5, excess.y * -0.5, excess.z * -0.5};
  }
}

Requests::Requests(const PoseProblem& problem, nb::handle targets, nb::handle starts, bool stacked)
    : arrays_{Array(targets, "target"), Array(starts, "start")} {
  const Tree& tree = problem.tree;
  const Argument arguments[] = {{targets, "target", 16 * problem.targets}, positions(tree, starts, "start")};
  const std::array<npy_intp, 3> whole{problem.targets, 4, 4};
  const Shape shape = arrays_[0].shape(), trailing = Shape(whole).last(2 + stacked), start = arrays_[1].shape();
  require(stacked || problem.targets == 1, "several frames need stacked targets");
  if (shape.size() < trailing.size() || !std::ranges::equal(shape.last(trailing.size()), trailing)) {
    throw InputError("target has shape " + describe(shape) + ", where (..., " + describe(trailing).substr(1) +
                     " is needed. " +
                     "A pose is a 4x4 matrix; jw.make_pose makes one, and match=\"position\" takes a point");
  }
  if (start.empty() || start.back() != tree.nq) refuse_shape(arguments[1], start);
  batch_ = shape.first(shape.size() - trailing.size());
  if (start.size() > 1) {
    nb::list flat;
    for (const npy_intp length : batch_) flat.append(length);
    flat.append(arguments[0].width);
    arrays_[0] = Array(arrays_[0].object().attr("reshape")(flat), "target");
    batch_ = broadcast(arguments, arrays_), stride_ = tree.nq;
  }
  for (const npy_intp length : batch_) count_ *= length;

  const bool repeats = start.size() > 1 && arrays_[0].shape().size() == 1;
  poses_.resize(count_ * problem.targets);
  for (std::size_t i = 0; i < poses_.size(); ++i) {
    const char* const fault = read_pose(arrays_[0].data() + 16 * (repeats ? i % problem.targets : i), poses_[i]);
    if (fault) refuse("target", repeats ? Shape() : batch_, i / problem.targets, fault);
  }
  for (std::size_t n = 0; n < (stride_ ? count_ : 1); ++n) {
    const double* const q = arrays_[1].data() + n * stride_;
    if (!are_moderate(q, tree.nq))
      refuse("start", stride_ ? batch_ : Shape(), n, "holds NaN, infinity or a number beyond 1e12");
    check_quaternions(tree, q);
  }
}

}  // namespace jw
