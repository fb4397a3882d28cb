"""Start the captioner under /quic."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = Path(__file__).parents[1] / "config" / "captioner.yaml"

# Each overrides the parameter of its name, if it is given.
OVERRIDES = {
    "image": (str, "The camera's topic, of Image or CompressedImage."),
    "camera": (str, "The camera's lenses: a preset or a YAML file."),
    "model": (str, "The captioner: a hub name or a path."),
    "method": (str, "check, or paper to caption the whole panorama unchecked."),
    "runtime": (str, "auto, tensorrt, cpu or torch."),
    "use_sim_time": (bool, "Take the time from /clock."),
}


def captioner(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    if not Path(given["params_file"]).is_file():  # launch_ros would only warn
        raise FileNotFoundError(f"params_file {given['params_file']} does not exist.")
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in OVERRIDES.items()
        if given[name]
    }
    return [
        Node(
            package="quic_ros",
            executable="captioner",
            name="captioner",
            namespace="quic",
            parameters=[given["params_file"], *([overrides] if overrides else [])],
            output="screen",
            # launch shows only whole lines, so progress bars must print a new one now and then.
            additional_env={"TQDM_POSITION": "-1", "TQDM_MININTERVAL": "5"},
        )
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "params_file", default_value=str(CONFIG), description="The node's parameters."
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=description)
                for name, (_, description) in OVERRIDES.items()
            ),
            OpaqueFunction(function=captioner),
        ]
    )
