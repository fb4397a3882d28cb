"""What `pip install .` adds to pyproject.toml: the ROS package, wherever there is a ROS.

colcon ignores this file, and runs the same CMakeLists.txt itself.
"""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

from setuptools import Distribution, setup
from setuptools.command.install import install

sys.path.insert(0, str(Path(__file__).parent / "tools"))
from build_ros import ROOT, build, ros_prefixes


class InstallWithRos(install):
    def run(self) -> None:
        super().run()
        staged = Path(self.build_base, "ros").resolve()
        shutil.rmtree(staged, ignore_errors=True)
        build(staged)
        package = next(staged.glob("**/*-packages/quic_ros"))
        shutil.copytree(package, Path(self.install_lib, "quic_ros"), dirs_exist_ok=True)
        shutil.rmtree(package.parent)
        shutil.copytree(staged, self.install_data, dirs_exist_ok=True)


class PlatformSpecific(Distribution):
    def has_ext_modules(self) -> bool:
        return True


version = ElementTree.parse(ROOT / "package.xml").findtext("version")
if ros_prefixes() and "editable_wheel" not in sys.argv:
    setup(version=version, cmdclass={"install": InstallWithRos}, distclass=PlatformSpecific)
else:
    setup(version=version)
