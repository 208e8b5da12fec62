"""The names of the face's signals and features."""

DISTANCES = (
    "brow_eye_left",
    "brow_eye_right",
    "eye_mouth_left",
    "eye_mouth_right",
    "brow_mouth_left",
    "brow_mouth_right",
    "lid_gap_left",
    "lid_gap_right",
    "mouth_width",
    "mouth_height",
)
GRADIENTS = ("nasal_root", "nasolabial_left", "nasolabial_right")
EXPRESSION_SIGNALS = DISTANCES + GRADIENTS
POSE_SIGNALS = ("head_x", "head_y", "head_z", "head_pitch", "head_yaw", "head_roll")
SIGNALS = EXPRESSION_SIGNALS + POSE_SIGNALS
ORDERS = ("level", "speed", "acceleration")
STATISTICS = ("mean", "median", "range", "std", "mad", "iqr", "idr")
# Measures beyond Werner's, which tell a grimace from a smile, a frown or sleep.
SPANS = (
    "brow_gap",
    "brow_inner_height",
    "brow_outer_height",
    "lower_lid_height",
    "upper_lip_height",
    "nose_length",
    "nose_width",
    "corner_lift",
    "lip_width",
    "lip_gap",
    "eye_opening",
)
WRINKLES = ("glabella", "eye_wrinkles")
UNITS = tuple(f"au{n:02}" for n in (1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 18, 20, 24, 25, 26, 43))
ACTIONS = WRINKLES + UNITS + SPANS
LBP_BINS = 59
CREASE_ROWS, CREASE_COLUMNS = 11, 4  # the columns run from the cheek to the midline

DESCRIPTOR_NAMES = tuple(
    f"face.{signal}.{order}.{statistic}"
    for signal in SIGNALS
    for order in ORDERS
    for statistic in STATISTICS
)
ACTION_NAMES = tuple(f"face.action.{action}" for action in ACTIONS)
FRAME_POSE_NAMES = tuple(
    f"face.frame.{name}" for name in ("scale", "pitch", "yaw", "roll", "shift_x", "shift_y")
)
LBP_NAMES = tuple(f"face.lbp.{index:03}" for index in range(4 * LBP_BINS))
CREASE_NAMES = tuple(
    f"face.crease.r{row:02}c{column}_{direction}"
    for row in range(CREASE_ROWS)
    for column in range(CREASE_COLUMNS)
    for direction in ("across", "down")
)
TEXTURE_NAMES = LBP_NAMES + CREASE_NAMES
# The groups that are costly enough to leave out, as NaN, when nothing reads them.
OPTIONAL_GROUPS = {"descriptors": DESCRIPTOR_NAMES, "lbp": LBP_NAMES, "creases": CREASE_NAMES}
FEATURE_NAMES = DESCRIPTOR_NAMES + ACTION_NAMES + FRAME_POSE_NAMES + TEXTURE_NAMES
