# A recorded frame that may show what was searched for.

uint64 id       # of the frame, for the panorama service
float64 score   # the probability that this is what was asked for
bool confident  # whether that reaches 0.5

builtin_interfaces/Time stamp  # when it was seen
string camera                  # a live camera's name, or a bag's topic
string source                  # the recording's path; empty for a live camera
float64 offset                 # seconds into a video or a bag; otherwise NaN

# Of the thing, in radians, as in Caption.
float64 yaw
float64 elevation
string direction  # the same in words, such as "ahead on the left"

bool has_pose                   # if false, the next three are empty
geometry_msgs/PoseStamped pose  # where the robot was at `stamp`, in the header's fixed frame
string run                      # odometry restarts, so its poses compare within one run only
geometry_msgs/PoseStamped goal  # stands there, level, and faces the thing; its stamp is zero (now)

string[] labels                        # of the whole frame, best first
string caption                         # the frame's that best fits the query, if it has any
sensor_msgs/CompressedImage thumbnail  # a square JPEG centred on the thing
