# The search node's parameters, at their defaults. Put those that you change in your params_file.
# docs/ros.md describes each, as does `ros2 param describe`.
/**:
  ros__parameters:
    store: ~/.local/share/quic_ros/memory
    record: true

    # The matcher must be the captioner's.
    matcher: google/siglip2-base-patch16-224
    runtime: auto

    pose: ""
    robot_frame: base_link

    keep_days: 0.0
    keep_gigabytes: 0.0
    reserve_gigabytes: 1.0
