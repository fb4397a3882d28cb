# A frame as the search node stores it. A frame is sent again if it gets more captions.

std_msgs/Header header         # the frame's own
builtin_interfaces/Time stamp  # the header's; or when the frame arrived, if that is zero or stuck
string camera                  # the camera's name

uint8[] jpeg       # equirectangular whatever the camera, with yaw 0 at its centre column
uint8[] embedding  # of its views and cells, for quic_ros.memory.Embedding.unpack
Label[] labels     # best first
string[] captions  # the answers about this very frame that found their subject

# The model that made the embedding: its name, and its vector for a fixed phrase.
string matcher
float32[] probe
