"""The numbers that decide between a false alarm and a missed one, each with its reason.

Those that a site may change are in `settings.AlarmSettings`.
"""

# --- Baselines
# The first window ends at 6 s, so a baseline is usable at 30 s.
READY_WINDOWS = 24
# At one window in 30 s, a change must last an hour to become the median of 240.
CAPACITY_WINDOWS = 240
SLOW_LEARNING_S = 30.0
# A resting face is known at once, and expressions would only blur it. A biosignal's spread takes
# minutes to show.
EAGER_FACE_WINDOWS = 30

# --- Alarms
# Fewer bouts than this are one grimace with a flicker in it.
MIN_BOUTS = 3
# Learning a baseline is not a fault, so it is allowed on top of `technical_s`.
CALIBRATION_S = 30.0
# Watched for this long without a break, a bed is back. A glimpse must not clear its alarm.
RECOVERY_S = 15.0
# Arousal is not pain: a classifier that cannot alert may tip a close call, and no more.
MAX_CORROBORATION_LOG_ODDS = 0.3
