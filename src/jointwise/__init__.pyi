"""The public interface."""

from .base.engine import instruction_set
from .base.errors import FileFormatError, InputError, JointwiseError, ModelError, UnsupportedError
from .base.findings import Finding, JointwiseWarning, Severity
from .base.recording import ComputedPoint, Event, ForcePlate, Recording
from .base.references import OrientationData, Tracking
from .base.trial import ExternalForce, ExternalLoads, MarkerData, Table
from .base.version import __version__
from .biomech.bands import ErrorBands, error_bands
from .biomech.control.objective import ControlObjective
from .biomech.control.optimal import optimal_control
from .biomech.control.result import MuscleControl
from .biomech.diagnosis import Diagnosis, diagnose
from .biomech.error_sources import ErrorSources
from .biomech.estimated_forces import estimate_ground_forces
from .biomech.forward.check import check_forward
from .biomech.forward.result import ForwardCheck, ForwardStatus
from .biomech.gait import CycleCurves, Gait, GaitEvent, cycle_curves
from .biomech.moments import JointMoments, joint_moments
from .biomech.muscles.forces import MuscleForces, muscle_forces
from .biomech.muscles.sharing import LoadSharing, SharingStatus, share_load
from .biomech.plates import Contact
from .biomech.reduced_moments import reduced_moments
from .biomech.reduction import reduce_residuals
from .biomech.reduction_result import Reduction, ResidualAgreement
from .biomech.root_residuals import Residual, RootResiduals, root_residuals
from .biomech.sensitivity import Sensitivity, smoothing_sensitivity
from .biomech.validity import Validity
from .collision.results import Proximity, SegmentCheck
from .collision.scene import CollisionScene
from .collision.shapes import Box, Capsule, ConvexHull, Cylinder, Ellipsoid, HalfSpace, Shape, Sphere
from .dynamics.contact_failures import ContactStatus
from .dynamics.contact_solver import ContactDynamics, contact_dynamics
from .dynamics.contacts import FlatContact, PointContact
from .dynamics.forward import forward_dynamics
from .dynamics.inverse import (
    DynamicsDerivatives,
    DynamicsTerms,
    inertial_regressor,
    inverse_dynamics,
    inverse_dynamics_derivatives,
    inverse_dynamics_terms,
    mass_matrix,
)
from .dynamics.loads import Load
from .dynamics.wrench import WrenchEstimate, estimate_wrench
from .ik.arm_families import ArmFamily
from .ik.branches import IKBranches, solve_ik_all
from .ik.differential import DifferentialIK, TrackedFrame
from .ik.differential_step import DifferentialStatus, DifferentialStep
from .ik.estimator import Estimator
from .ik.marker_fit import CoordinateTask, FitStatus, MarkerFit
from .ik.marker_uncertainty import AngleUncertainty, angle_uncertainty
from .ik.markers import fit_markers
from .ik.orientations import calibrate_orientations
from .ik.paden_kahan import paden_kahan_1, paden_kahan_2, paden_kahan_3
from .ik.pose import solve_ik
from .ik.pose_solver import IKHistory, IKResult, IKSolver, IKStatus
from .ik.preference import Preference
from .ik.selection import RejectedBranches
from .ik.stream import MarkerStream, StreamedPose
from .io.collision_scenes import load_collision_scene
from .io.emg import read_emg
from .io.models import load_model
from .io.motion import coordinates_from_table, coordinates_table, moments_table
from .io.orientations import read_orientations
from .io.reading import read_external_loads, read_markers, read_recording, read_table
from .io.robot_logs import read_robot_log
from .io.storage import write_table
from .io.trc import write_trc
from .kinematics.configuration import all_coordinates, difference, integrate
from .kinematics.path_lengths import moment_arms, muscle_lengths, muscle_speeds
from .kinematics.poses import center_of_mass, forward_kinematics, jacobian, jacobian_derivative, marker_positions
from .kinematics.singularities import (
    Singularity,
    null_space_projector,
    pseudoinverse,
    singularity,
    torques_to_wrench,
    wrench_to_torques,
)
from .model.builders import dh_chain, planar_chain, screw_chain
from .model.model import Model
from .numerics.filters import lowpass
from .numerics.lie import se3_adjoint, se3_exp, se3_log, so3_adjoint, so3_exp, so3_log
from .numerics.quaternions import make_pose, split_pose
from .numerics.smoothing import choose_cutoff, derivative_noise, smoothing_spline
from .numerics.splines import differentiate
from .report.log_results import Comparison
from .report.plan_results import Plan
from .report.study import TrialOutcome
from .report.summary import Summary, Verdict
from .robot.calibration import Calibration, calibrate
from .robot.checks import Check, CheckStatus, check_trajectory
from .robot.comparison import TorqueComparison, compare_torques
from .robot.drives import Drives
from .robot.feedback import FeedbackCheck, check_feedback
from .robot.identification import Identification, identify
from .robot.layers import ErrorLayers, split_error
from .robot.limits import MotionLimits
from .robot.log import RobotLog
from .robot.mistakes import check_log
from .robot.paths import JointPath
from .robot.planning.detours import find_detour
from .robot.planning.planner import plan_path
from .robot.planning.result import BranchChoice, PathFailure, PathPlan
from .robot.robot import Payload, Robot
from .robot.timing import Overload, Timing, fastest_trajectory, timed_trajectory
from .robot.torques import MotorLoads, TorqueTerms, joint_torques, motor_loads, torque_terms
from .robot.trajectory import Motion, Trajectory
from .simulation.integration import Simulation, simulate
from .workflows.analyze import Analysis, analyze
from .workflows.compare import compare
from .workflows.plan import plan
from .workflows.robot_setup import load_robot
from .workflows.run import SetupRun, run_setup
from .workflows.scale import ScaledModel, scale_model
from .workflows.study.run import StudyRun, run_study

__all__ = [
    "Analysis",
    "AngleUncertainty",
    "ArmFamily",
    "Box",
    "BranchChoice",
    "Calibration",
    "Capsule",
    "Check",
    "CheckStatus",
    "CollisionScene",
    "Comparison",
    "ComputedPoint",
    "Contact",
    "ContactDynamics",
    "ContactStatus",
    "ControlObjective",
    "ConvexHull",
    "CoordinateTask",
    "CycleCurves",
    "Cylinder",
    "Diagnosis",
    "DifferentialIK",
    "DifferentialStatus",
    "DifferentialStep",
    "Drives",
    "DynamicsDerivatives",
    "DynamicsTerms",
    "Ellipsoid",
    "ErrorBands",
    "ErrorLayers",
    "ErrorSources",
    "Estimator",
    "Event",
    "ExternalForce",
    "ExternalLoads",
    "FeedbackCheck",
    "FileFormatError",
    "Finding",
    "FitStatus",
    "FlatContact",
    "ForcePlate",
    "ForwardCheck",
    "ForwardStatus",
    "Gait",
    "GaitEvent",
    "HalfSpace",
    "IKBranches",
    "IKHistory",
    "IKResult",
    "IKSolver",
    "IKStatus",
    "Identification",
    "InputError",
    "JointMoments",
    "JointPath",
    "JointwiseError",
    "JointwiseWarning",
    "Load",
    "LoadSharing",
    "MarkerData",
    "MarkerFit",
    "MarkerStream",
    "Model",
    "ModelError",
    "Motion",
    "MotionLimits",
    "MotorLoads",
    "MuscleControl",
    "MuscleForces",
    "OrientationData",
    "Overload",
    "PathFailure",
    "PathPlan",
    "Payload",
    "Plan",
    "PointContact",
    "Preference",
    "Proximity",
    "Recording",
    "Reduction",
    "RejectedBranches",
    "Residual",
    "ResidualAgreement",
    "Robot",
    "RobotLog",
    "RootResiduals",
    "ScaledModel",
    "SegmentCheck",
    "Sensitivity",
    "SetupRun",
    "Severity",
    "Shape",
    "SharingStatus",
    "Simulation",
    "Singularity",
    "Sphere",
    "StreamedPose",
    "StudyRun",
    "Summary",
    "Table",
    "Timing",
    "TorqueComparison",
    "TorqueTerms",
    "TrackedFrame",
    "Tracking",
    "Trajectory",
    "TrialOutcome",
    "UnsupportedError",
    "Validity",
    "Verdict",
    "WrenchEstimate",
    "__version__",
    "all_coordinates",
    "analyze",
    "angle_uncertainty",
    "calibrate",
    "calibrate_orientations",
    "center_of_mass",
    "check_feedback",
    "check_forward",
    "check_log",
    "check_trajectory",
    "choose_cutoff",
    "compare",
    "compare_torques",
    "contact_dynamics",
    "coordinates_from_table",
    "coordinates_table",
    "cycle_curves",
    "derivative_noise",
    "dh_chain",
    "diagnose",
    "difference",
    "differentiate",
    "error_bands",
    "estimate_ground_forces",
    "estimate_wrench",
    "fastest_trajectory",
    "find_detour",
    "fit_markers",
    "forward_dynamics",
    "forward_kinematics",
    "identify",
    "inertial_regressor",
    "instruction_set",
    "integrate",
    "inverse_dynamics",
    "inverse_dynamics_derivatives",
    "inverse_dynamics_terms",
    "jacobian",
    "jacobian_derivative",
    "joint_moments",
    "joint_torques",
    "load_collision_scene",
    "load_model",
    "load_robot",
    "lowpass",
    "make_pose",
    "marker_positions",
    "mass_matrix",
    "moment_arms",
    "moments_table",
    "motor_loads",
    "muscle_forces",
    "muscle_lengths",
    "muscle_speeds",
    "null_space_projector",
    "optimal_control",
    "paden_kahan_1",
    "paden_kahan_2",
    "paden_kahan_3",
    "plan",
    "plan_path",
    "planar_chain",
    "pseudoinverse",
    "read_emg",
    "read_external_loads",
    "read_markers",
    "read_orientations",
    "read_recording",
    "read_robot_log",
    "read_table",
    "reduce_residuals",
    "reduced_moments",
    "root_residuals",
    "run_setup",
    "run_study",
    "scale_model",
    "screw_chain",
    "se3_adjoint",
    "se3_exp",
    "se3_log",
    "share_load",
    "simulate",
    "singularity",
    "smoothing_sensitivity",
    "smoothing_spline",
    "so3_adjoint",
    "so3_exp",
    "so3_log",
    "solve_ik",
    "solve_ik_all",
    "split_error",
    "split_pose",
    "timed_trajectory",
    "torque_terms",
    "torques_to_wrench",
    "wrench_to_torques",
    "write_table",
    "write_trc",
]
