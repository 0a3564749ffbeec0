#include "bindings/bindings.hpp"

namespace jw {

// Matrices arrive flattened.
void bind_lie(nb::module_& module) {
  module.def(
      "so3_exp",
      [](nb::handle rotation) {
        return map_samples({{rotation, "the rotation vector", 3}}, {3, 3}, []<class T>(Inputs<T, 1> in, T* out) {
          to_matrix(exp_rotation(Vec3<T>::load(in[0]))).store(out, 3);
        });
      },
      kArray);
  module.def("so3_log", [](nb::handle matrix) {
    return map_samples({{matrix, "the rotation", 9}}, {3}, []<class T>(Inputs<T, 1> in, T* out) {
      log_rotation(to_quaternion(Mat3<T>::load(in[0], 3))).store(out);
    });
  });
  module.def(
      "se3_exp",
      [](nb::handle twist) {
        return map_samples({{twist, "the twist", 6}}, {4, 4}, []<class T>(Inputs<T, 1> in, T* out) {
          const Six<T> motion = Six<T>::load(in[0]);
          Pose<T>{to_matrix(exp_rotation(motion.angular)), exp_translation(motion)}.store(out);
        });
      },
      kArray);
  module.def("se3_log", [](nb::handle matrix) {
    return map_samples({{matrix, "the pose", 16}}, {6}, []<class T>(Inputs<T, 1> in, T* out) {
      const Pose<T> pose = Pose<T>::load(in[0]);
      log_motion(to_quaternion(pose.R), pose.p).store(out);
    });
  });
}

}  // namespace jw
