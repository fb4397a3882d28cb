# One thing that a frame's visual context names. Angles are as in Caption.

string name
float64 confidence
float64 yaw
float64 elevation
string source  # the models that saw it
