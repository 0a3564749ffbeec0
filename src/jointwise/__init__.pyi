"""The public interface."""

from .base.engine import instruction_set
from .base.errors import FileFormatError, InputError, JointwiseError, ModelError, UnsupportedError
from .base.findings import Finding, JointwiseWarning, Severity
from .base.recording import ComputedPoint, Event, ForcePlate, Recording, SegmentPoses
from .base.references import OrientationData, Tracking
from .base.trial import ExternalForce, ExternalLoads, MarkerData, Table
from .base.version import __version__
from .collision.meshes import Mesh, PointCloud
from .collision.results import Proximity, SegmentCheck
from .collision.scene import CollisionScene
from .collision.shapes import Box, Capsule, ConvexHull, Cylinder, Ellipsoid, HalfSpace, Shape, Sphere
from .dynamics.contact.contacts import FlatContact, PointContact
from .dynamics.contact.failures import ContactStatus
from .dynamics.contact.solver import ContactDynamics, contact_dynamics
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
from .ik.differential.solver import DifferentialIK, TrackedFrame
from .ik.differential.step import DifferentialStatus, DifferentialStep
from .ik.markers.estimator import Estimator
from .ik.markers.fit import fit_markers
from .ik.markers.orientations import calibrate_orientations
from .ik.markers.result import CoordinateTask, FitStatus, MarkerFit
from .ik.markers.stream import MarkerStream, StreamedPose
from .ik.markers.uncertainty import AngleUncertainty, angle_uncertainty
from .ik.pose.arm_families import ArmFamily
from .ik.pose.branches import IKBranches, solve_ik_all
from .ik.pose.paden_kahan import paden_kahan_1, paden_kahan_2, paden_kahan_3
from .ik.pose.preference import Preference
from .ik.pose.selection import RejectedBranches
from .ik.pose.solve import solve_ik
from .ik.pose.solver import IKHistory, IKResult, IKSolver, IKStatus
from .ik.task import Task
from .io.models.collision_scenes import load_collision_scene
from .io.models.loading import load_model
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
from .numerics.lie import se3_adjoint, se3_exp, se3_log, so3_adjoint, so3_exp, so3_log
from .numerics.quaternions import make_pose, split_pose
from .numerics.signals.filters import lowpass
from .numerics.signals.smoothing import choose_cutoff, derivative_noise, smoothing_spline
from .numerics.signals.splines import differentiate
from .people.analyze.job import analyze
from .people.clinic.clinical import ClinicalGait
from .people.clinic.cycles import CycleCurves, cycle_curves
from .people.clinic.differences import CurveDifference
from .people.clinic.gait import Gait, GaitEvent
from .people.control.objective import ControlObjective
from .people.control.optimal import optimal_control
from .people.control.result import MuscleControl
from .people.diagnosis import Diagnosis, diagnose
from .people.formats.emg import read_emg
from .people.formats.motion import coordinates_from_table, coordinates_table, moments_table
from .people.formats.orientations import read_orientations
from .people.formats.reading import read_external_loads, read_markers, read_recording, read_table
from .people.formats.storage import write_table
from .people.formats.trc import write_trc
from .people.forward.check import check_forward
from .people.forward.result import ForwardCheck, ForwardStatus
from .people.lab.plates import Contact
from .people.lab.validity import Validity
from .people.moments.estimated_forces import estimate_ground_forces
from .people.moments.net import JointMoments, joint_moments
from .people.moments.root_residuals import Residual, RootResiduals, root_residuals
from .people.moments.sensitivity import Sensitivity, smoothing_sensitivity
from .people.muscles.bands import ForceBands
from .people.muscles.calibrated import CalibratedMuscles, calibrate_muscles
from .people.muscles.forces import MuscleForces, muscle_forces
from .people.muscles.sharing import LoadSharing, SharingStatus, share_load
from .people.opensim.run import SetupRun, run_setup
from .people.reduction.moments import reduced_moments
from .people.reduction.result import Reduction, ResidualAgreement
from .people.reduction.solve import reduce_residuals
from .people.scaling.model import ScaledModel, scale_model
from .people.study.outcome import TrialOutcome
from .people.study.run import StudyRun, run_study
from .people.trial.results import Analysis
from .people.uncertainty.bands import ErrorBands, error_bands
from .people.uncertainty.error_sources import ErrorSources
from .report.summary import Summary, Verdict
from .retarget.job import retarget_motion
from .retarget.result import Retargeting
from .robots.formats.logs import read_robot_log
from .robots.jobs.check import check_motion
from .robots.jobs.compare import compare
from .robots.jobs.excite import Experiment, excite
from .robots.jobs.plan import plan
from .robots.jobs.robot_setup import load_robot
from .robots.logs.calibration import Calibration, calibrate
from .robots.logs.comparison import TorqueComparison, compare_torques
from .robots.logs.identification import Identification, identify
from .robots.logs.layers import ErrorLayers, split_error
from .robots.logs.log import RobotLog
from .robots.logs.mistakes import check_log
from .robots.motions.support import FloorLoads
from .robots.planning.detours import find_detour
from .robots.planning.planner import plan_path
from .robots.planning.result import BranchChoice, PathFailure, PathPlan
from .robots.programs.moves import Move
from .robots.programs.program import ProgramPlan, Stage, plan_program
from .robots.results.check import MotionCheck
from .robots.results.comparison import Comparison
from .robots.results.plan import Plan
from .robots.setup.drives import Drives
from .robots.setup.robot import Payload, Robot
from .robots.setup.torques import MotorLoads, TorqueTerms, joint_torques, motor_loads, torque_terms
from .robots.timing.checks import Check, CheckStatus, check_trajectory
from .robots.timing.feedback import FeedbackCheck, check_feedback
from .robots.timing.limits import MotionLimits
from .robots.timing.paths import JointPath
from .robots.timing.timing import Overload, Timing, fastest_trajectory, timed_trajectory
from .robots.timing.trajectory import Motion, Trajectory
from .simulation.integration import Simulation, simulate

__all__ = [
    "Analysis",
    "AngleUncertainty",
    "ArmFamily",
    "Box",
    "BranchChoice",
    "CalibratedMuscles",
    "Calibration",
    "Capsule",
    "Check",
    "CheckStatus",
    "ClinicalGait",
    "CollisionScene",
    "Comparison",
    "ComputedPoint",
    "Contact",
    "ContactDynamics",
    "ContactStatus",
    "ControlObjective",
    "ConvexHull",
    "CoordinateTask",
    "CurveDifference",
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
    "Experiment",
    "ExternalForce",
    "ExternalLoads",
    "FeedbackCheck",
    "FileFormatError",
    "Finding",
    "FitStatus",
    "FlatContact",
    "FloorLoads",
    "ForceBands",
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
    "Mesh",
    "Model",
    "ModelError",
    "Motion",
    "MotionCheck",
    "MotionLimits",
    "MotorLoads",
    "Move",
    "MuscleControl",
    "MuscleForces",
    "OrientationData",
    "Overload",
    "PathFailure",
    "PathPlan",
    "Payload",
    "Plan",
    "PointCloud",
    "PointContact",
    "Preference",
    "ProgramPlan",
    "Proximity",
    "Recording",
    "Reduction",
    "RejectedBranches",
    "Residual",
    "ResidualAgreement",
    "Retargeting",
    "Robot",
    "RobotLog",
    "RootResiduals",
    "ScaledModel",
    "SegmentCheck",
    "SegmentPoses",
    "Sensitivity",
    "SetupRun",
    "Severity",
    "Shape",
    "SharingStatus",
    "Simulation",
    "Singularity",
    "Sphere",
    "Stage",
    "StreamedPose",
    "StudyRun",
    "Summary",
    "Table",
    "Task",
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
    "calibrate_muscles",
    "calibrate_orientations",
    "center_of_mass",
    "check_feedback",
    "check_forward",
    "check_log",
    "check_motion",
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
    "excite",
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
    "plan_program",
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
    "retarget_motion",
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
