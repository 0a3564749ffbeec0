// Runs a kernel over the leading axes of its arguments: on doubles for one sample, in lanes and threads for
// more.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "base/workspace.hpp"
#include "bindings/numpy.hpp"
#include "kinematics/poses.hpp"

namespace jw {

// An array of shape (..., width).
struct Argument {
  nb::handle source;
  const char* name;
  int width;
  const char* meaning = "";  // Of the width, for the error.
};

inline Argument positions(const Tree& tree, nb::handle source, const char* name = "q") {
  return {source, name, tree.nq, ": one number for each of model.coordinate_names"};
}
inline Argument velocities(const Tree& tree, nb::handle source, const char* name) {
  return {source, name, tree.nv, ": one number for each of model.velocity_names"};
}

[[noreturn]] void refuse_shape(const Argument& argument, Shape shape);

// Gives every array that has batch axes the same ones, and returns them.
Shape broadcast(std::span<const Argument> arguments, std::span<Array> arrays);

// Refuses a zero quaternion, which is most often a q of zeros. NaN passes.
void check_quaternions(const Tree& tree, const double* q);

// This thread's workspace, sized for `tree`.
template <class T>
struct Scratch : State<T> {
  std::vector<T> numbers;

  static Scratch& of(const Tree& tree, std::size_t count = 0) {
    auto& scratch = of_this_thread<Scratch>();
    if (scratch.tree_ != tree.identity) {
      scratch.tree_ = 0;
      scratch.resize(tree);
      scratch.tree_ = tree.identity;
    }
    if (scratch.numbers.size() < count) scratch.numbers.resize(count);
    return scratch;
  }

 private:
  std::uint64_t tree_ = 0;
};

template <class T, std::size_t N>
using Inputs = std::array<const T*, N>;

// kernel(inputs, output) sees one sample, or with BatchScalar = Pack one a lane. The result is (...,
// trailing). Where `tree` is given, the first `configurations` arguments have their quaternions checked.
template <class BatchScalar = Pack, std::size_t N, class Kernel>
nb::object map_samples(const Argument (&arguments)[N], std::initializer_list<npy_intp> trailing, Kernel&& kernel,
                       const Tree* tree = nullptr, std::size_t configurations = 1) {
  std::array<Array, N> arrays;
  bool single = true;
  for (std::size_t i = 0; i < N; ++i) {
    arrays[i] = Array(arguments[i].source, arguments[i].name);
    const Shape shape = arrays[i].shape();
    if (shape.empty() || shape.back() != arguments[i].width) refuse_shape(arguments[i], shape);
    single = single && shape.size() == 1;
  }
  const Shape batch = single ? Shape() : broadcast(arguments, arrays);
  const Array result(batch, trailing);
  std::size_t count = 1, width = 1;
  for (npy_intp length : batch) count *= length;
  for (npy_intp length : trailing) width *= length;
  Inputs<double, N> data;
  std::array<std::size_t, N> stride;
  for (std::size_t i = 0; i < N; ++i) {
    data[i] = arrays[i].data();
    stride[i] = arrays[i].shape().size() > 1 ? arguments[i].width : 0;
    if (tree && i < configurations && !tree->quaternion_joints.empty()) {
      for (std::size_t n = 0; n < count; ++n) check_quaternions(*tree, data[i] + n * stride[i]);
    }
  }
  double* const out = result.data();
  if (single) {
    kernel(data, out);
    return result.object();
  }

  constexpr std::size_t kPiece = std::is_same_v<BatchScalar, Pack> ? 256 : 32;  // Worth waking a thread for.
  const std::size_t pieces = width ? (count + kPiece - 1) / kPiece : 0;
  const Workers workers = workers_for(pieces);
  {
    const nb::gil_scoped_release release;
    workers.run(pieces, [&](std::size_t piece) {
      constexpr std::size_t kStep = kWidth<BatchScalar>;
      std::size_t total = width;
      for (const Argument& argument : arguments) total += argument.width;
      const std::unique_ptr<BatchScalar[]> lanes(new BatchScalar[total]);
      Inputs<BatchScalar, N> pointers;
      for (std::size_t n = piece * kPiece, end = std::min(count, n + kPiece); n < end; n += kStep) {
        if (kStep == 1 && n % 8 == 7) checkpoint();
        // Spare lanes repeat the last sample.
        std::array<std::size_t, kStep> sample;
        for (std::size_t l = 0; l < kStep; ++l) sample[l] = std::min(n + l, end - 1);
        BatchScalar* in = lanes.get() + width;
        for (std::size_t i = 0; i < N; in += arguments[i++].width) {
          std::array<const double*, kStep> rows;
          for (std::size_t l = 0; l < kStep; ++l) rows[l] = data[i] + sample[l] * stride[i];
          for (int j = 0; j < arguments[i].width; ++j) in[j] = gather<BatchScalar>([&](int l) { return rows[l][j]; });
          pointers[i] = in;
        }
        kernel(pointers, lanes.get());
        for (std::size_t l = 0; l < kStep; ++l) {
          double* const row = out + sample[l] * width;
          for (std::size_t j = 0; j < width; ++j) row[j] = lane(lanes[j], static_cast<int>(l));
        }
      }
    });
  }
  return result.object();
}

}  // namespace jw
