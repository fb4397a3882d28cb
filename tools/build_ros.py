"""Run the CMake build without colcon, for setup.py and `make install`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def ros_prefixes() -> list[Path]:
    """Where ROS is: sourced, or as wheels beside this Python. Empty if it has none."""
    sourced = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    prefixes = [*map(Path, sourced), Path(sys.prefix)]
    return prefixes if any((prefix / "share/rclpy").is_dir() for prefix in prefixes) else []


def build(destination: Path, *options: str) -> None:
    """Build the package for this Python, and install it under `destination`."""
    prefixes = ros_prefixes()
    # pip's build isolation replaces PYTHONPATH, and so hides ROS's generators.
    version = f"python3.{sys.version_info.minor}"
    layouts = (f"lib/{version}/site-packages", f"local/lib/{version}/dist-packages")
    environment = os.environ | {
        "AMENT_PREFIX_PATH": os.pathsep.join(map(str, prefixes)),
        "CMAKE_PREFIX_PATH": os.pathsep.join(map(str, prefixes)),
        "PATH": os.pathsep.join([os.environ["PATH"], str(Path(sys.executable).parent)]),
        "PYTHONPATH": os.pathsep.join(str(p / layout) for p in prefixes for layout in layouts),
    }
    environment.pop("PYTHONNOUSERSITE", None)
    settings = [
        "-DCMAKE_BUILD_TYPE=Release",
        f"-DCMAKE_INSTALL_PREFIX={destination}",
        f"-DPython3_EXECUTABLE={sys.executable}",
        f"-DPYTHON_EXECUTABLE={sys.executable}",  # Humble's name for it
        *options,
    ]
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (
            ["-S", str(ROOT), "-B", folder, *settings],
            ["--build", folder, "--target", "install", "--parallel", str(os.cpu_count())],
        ):
            step = subprocess.run(
                ["cmake", *arguments], env=environment, capture_output=True, text=True
            )
            if step.returncode:
                sys.exit(
                    f"{step.stdout}{step.stderr}\nThe ROS interfaces did not build. They need a "
                    "C++ compiler and Python's headers: apt install build-essential python3-dev"
                )
