"""The `dolor-tools` command."""

from dolor.cli import LazyGroup

main = LazyGroup(
    "dolor_tools.commands",
    {
        "landmarks": "Find the 66 face landmarks in images.",
        "beats": "Find the heartbeats in an ECG.",
        "extract": "Write per-frame and per-second tables of recordings.",
        "gather": "Make a data set from beds' recordings and nurses' scores.",
        "study": "Report a silent study, and validate a bundle by it.",
        "train": "Train a bundle on data sets.",
        "evaluate": "Measure a bundle, or cross-validate, on a data set.",
        "personalise": "Fit a bundle to one patient.",
        "keygen": "Make a signing key.",
        "sign": "Sign a bundle in place.",
        "inspect": "Show what a bundle holds.",
        "diff": "Show what changed between two bundles.",
        "deploy": "Roll a bundle out to beds.",
        "fleet": "List each bed's model and health.",
        "prepare": "Fetch and prepare the public data sets.",
        "rebuild": "Rebuild the default bundle and its landmark network.",
        "accuracy": "Measure the default bundle on the public data sets.",
        "bench": "Time dolor beside its peers.",
    },
    "Train, measure, sign and deploy dolor's models.",
)
