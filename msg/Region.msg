# One place where a query's subject is. Angles are as in Caption.

float64 yaw
float64 elevation
float64 size   # angular diameter, radians
float64 score  # the probability that the subject is here
string text    # the part of the caption that is about this place, if it covers several
