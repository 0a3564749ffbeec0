"""Motion programs: moves of several kinds, with grippers, grasps and dwells, as one checked trajectory."""
