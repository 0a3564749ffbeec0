"""MJCF, which MuJoCo compiles and this package converts."""
