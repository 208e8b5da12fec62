"""The numbers that decide between a false alarm and a missed one, each with its reason.

Those that a site may change are in `settings.AlarmSettings`.
"""

# --- Baselines
# The first window ends at 6 s, so a baseline is usable at 30 s.
READY_WINDOWS = 24
# At one window in 30 s, a change must last an hour to become the median of 240.
CAPACITY_WINDOWS = 240
SLOW_LEARNING_S = 30.0
# A resting face is known at once, and expressions would only blur it.
EAGER_FACE_WINDOWS = 30
# Strain is the sum of six action units, each 0 to about 1. Speech moves it by 0.1, a smile by 1.5
# and a grimace by 2 or more. A face this much more strained than its calmest is never learned...
MAX_DRIFT = 0.3
# ...and one this much less strained, for this long, with no unit grown, becomes the baseline.
CALMER_BY, CALMER_FOR_WINDOWS, GROWN_BY = 0.4, 10, 0.15
# With nothing sensed for this long, the bed may hold someone else.
LONG_ABSENCE_S = 3600.0

# --- Whose face it is
MAX_FACES = 4  # followed at once: the patient, two visitors and a nurse
# A face lost for less than this, and found this near and at a like size, is the same face.
# Two heads side by side are further apart, and nobody changes places in that time.
REFIND_S, NEAR_EYE_SPANS, MAX_SIZE_RATIO = 3.0, 1.5, 1.6
GONE_S = 0.7  # but after this long in good light, its looks are checked
# Likeness of two templates. Other people pass the first in under 1% of pairs, and mostly fall
# below the second. Below the third, a view of someone is new enough to keep.
SAME_PERSON_LIKENESS, OTHER_PERSON_LIKENESS, NEW_LOOK_LIKENESS = 0.90, 0.78, 0.94
LIKENESS_MARGIN = 0.03  # one person's likeness wavers by this much from second to second
DISGUISING_STRAIN = 0.6  # over someone's usual; calm people seldom differ by so much
TURNED_EYE_SPANS = 0.3  # a nose that has moved so far, some 20 degrees, explains any unlikeness
CLOSER_RATIO = 1.3  # lifting the head from the pillow makes a face grow by less
# Nobody changes a bed's patient in this time, so the place counts as much as the looks.
SHORT_ABSENCE_S = 60.0
# A window and a second: by then a grimace would have shown as the cause of an unlikeness.
REPLACED_AFTER_S = 7
# Longer than a nurse looks towards the camera in passing. From then on a face must stay in view.
STAYED_S = 15
MIN_SIZE_SHARE = 0.45  # of the largest face; a newborn's is about 0.6 of an adult's
LEFT_EYE_SPANS = 0.8  # someone last seen this far from their place was on their way out

# --- Alarms
# Fewer bouts than this are one grimace with a flicker in it.
MIN_BOUTS = 3
# Learning a baseline is not a fault, so it is allowed on top of `technical_s`.
CALIBRATION_S = 30.0
# Watched for this long without a break, a bed is back. A glimpse must not clear its alarm.
RECOVERY_S = 15.0
# Arousal is not pain: a classifier that cannot alert may tip a close call, and no more.
MAX_CORROBORATION_LOG_ODDS = 0.3

# --- Seeing a face
# Under this, a lid is less than two pixels high.
MIN_EYE_SPAN_PX = 20.0
# Of 255 levels. Any darker, and a sensor's noise outweighs the face.
MIN_BRIGHTNESS = 6.0
# Mean gradient over contrast. Under it, the creases that show pain are gone.
MIN_SHARPNESS = 0.07
# Past three-quarters the nose hides the far eye, and the brows' gap cannot be seen.
MAX_TURN_DEG = 45.0
# The same by the points alone, which is all that a version 1 face model gives.
MAX_FITTED_TURN_DEG = 55.0
# The brows, the eyes, the nose and the mouth must each show this well on one side. The network
# guesses at what is hidden, and a guess must not feed the score.
MIN_VISIBILITY = 0.6
# A window needs a usable face for this share of its length, and within its last second.
MIN_SEEN_SHARE, MAX_UNSEEN_S = 0.6, 1.0
