"""Record what a camera sees and search it, with no captioning model; or only search a store.

It takes the arguments of captioner.launch.py as well.
"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "record", default_value="true", description="False starts the search node alone."
            ),
            DeclareLaunchArgument(
                "captioner",
                default_value=LaunchConfiguration("record"),
                description="False records from a captioner that is running already.",
            ),
            DeclareLaunchArgument(
                "model", default_value="none", description="A captioner, to answer queries too."
            ),
            IncludeLaunchDescription(
                str(Path(__file__).with_name("captioner.launch.py")),
                launch_arguments=[("search", "true")],
            ),
        ]
    )
