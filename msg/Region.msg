# One place where a query's subject is. Angles are as in Caption.

float64 yaw
float64 elevation
float64 size   # angular diameter, radians
float64 score  # 0 to 1
