"""Fitting the kernel machine, which weighs many weak inputs together better than trees do."""

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dolor.core.heads.kernel import KernelMachine, standardised
from dolor.core.records import Floats
from dolor_tools.train.export import check_parity

INSIDE_RADIUS_SHARE = 0.75  # of the training rows


def fit_kernel_machine(
    inputs: Floats, pain: NDArray[np.bool_], penalty: float, check_rows: Floats
) -> KernelMachine:
    """Fit it, and check on every row given that the device agrees with scikit-learn."""
    known = np.nan_to_num(inputs.astype(float))
    scale = StandardScaler().fit(known).scale_
    norms = np.linalg.norm(known / scale, axis=1)
    radius = max(float(np.quantile(norms, INSIDE_RADIUS_SHARE)), 1)
    gamma = 1 / inputs.shape[1]
    svm = SVC(C=penalty, gamma=gamma, class_weight="balanced")
    svm.fit(standardised(known, scale, radius).astype(np.float32), pain)
    arrays = {
        "scale": scale,
        "support": svm.support_vectors_.astype(np.float32),
        "coefficients": svm.dual_coef_[0],
        "constants": np.array([svm.intercept_[0], gamma, radius]),
    }
    machine = KernelMachine(arrays, inputs.shape[1])
    theirs = svm.decision_function(standardised(check_rows, scale, radius))
    check_parity([machine.margin(row) for row in check_rows], theirs)
    return machine
