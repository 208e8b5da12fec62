"""Plain words for what moved a score."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

MAX_PHRASES = 3
MIN_SHARE_OF_STRONGEST = 0.2

# The start of a feature's name: the words for a fall from baseline, and for a rise. An action's
# absence (no smile) can move the score too, but is nothing that a nurse could look for.
_WORDS = {
    "face.brow_": ("brow lowered", "brow raised"),
    "face.action.brow_": ("brow lowered", ""),
    "face.action.glabella": ("", "brow lowered"),
    "face.action.au01": ("", "inner brows raised"),
    "face.action.au04": ("", "brow lowered"),
    "face.lid_gap": ("eyes squeezed", "eyes widened"),
    "face.action.eye_opening": ("eyes squeezed", "eyes widened"),
    "face.action.eye_wrinkles": ("", "eyes squeezed"),
    "face.action.lower_lid": ("", "eyes squeezed"),
    "face.action.au07": ("", "eyes squeezed"),
    "face.action.au43": ("", "eyes squeezed"),
    "face.action.au06": ("", "cheeks raised"),
    "face.eye_mouth": ("cheeks raised", "mouth pulled down"),
    "face.nasal_root": ("", "nose wrinkled"),
    "face.action.nose_length": ("nose wrinkled", ""),
    "face.action.nose_width": ("", "nose wrinkled"),
    "face.action.au09": ("", "nose wrinkled"),
    "face.nasolabial": ("", "upper lip raised"),
    "face.action.upper_lip": ("", "upper lip raised"),
    "face.action.au10": ("", "upper lip raised"),
    "face.action.corner_lift": ("mouth pulled down", "mouth stretched"),
    "face.mouth_width": ("lips pursed", "mouth stretched"),
    "face.action.lip_width": ("lips pursed", "mouth stretched"),
    "face.action.au20": ("", "mouth stretched"),
    "face.mouth_height": ("lips pressed", "mouth opened"),
    "face.action.lip_gap": ("", "mouth opened"),
    "face.action.au25": ("", "mouth opened"),
    "face.action.au26": ("", "mouth opened"),
    "face.action.": ("", ""),
    "face.head_": ("head moved", "head moved"),
    "face.frame": ("head moved", "head moved"),
    "face.lbp": ("face creased", "face creased"),
    "face.crease": ("", "face creased"),
    "eda.": ("skin conductance response", "skin conductance response"),
    "ecg.": ("heart rhythm changed", "heart rhythm changed"),
    "emg.": ("muscle activity changed", "muscle activity changed"),
}
# The Neonatal Facial Coding System's names.
_INFANT_WORDS = {
    "brow lowered": "brow bulge",
    "eyes squeezed": "eye squeeze",
    "upper lip raised": "nasolabial furrow",
}
MIN_HEART_RATE_RISE_BPM = 10


def _phrase(feature: str, change: float) -> str:
    describes_movement = feature.count(".") == 3 and ".level.me" not in feature
    if describes_movement and feature.startswith("face.") and ".head_" not in feature:
        return "face moving"
    return next(words for start, words in _WORDS.items() if feature.startswith(start))[change > 0]


def explain(
    moves: Iterable[tuple[str, float, float]], vitals: Mapping[str, float], infant: bool
) -> tuple[str, ...]:
    """Word each (feature, its push on the score, its change from baseline), strongest first.

    A raised heart rate comes last. It is context for the nurse even where no head weighs it.
    """
    pushes: defaultdict[str, float] = defaultdict(float)
    for feature, push, change in moves:
        if phrase := _phrase(feature, change):
            pushes[_INFANT_WORDS.get(phrase, phrase) if infant else phrase] += push
    ranked = sorted(pushes, key=pushes.__getitem__, reverse=True)[:MAX_PHRASES]
    phrases = [p for p in ranked if pushes[p] > MIN_SHARE_OF_STRONGEST * pushes[ranked[0]]]
    rise_bpm = vitals.get("heart_rate_bpm_change", 0)
    if rise_bpm >= MIN_HEART_RATE_RISE_BPM:
        phrases.append(f"heart rate +{rise_bpm:.0f} over baseline")
    return tuple(phrases)
