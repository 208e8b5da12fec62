import os
import signal

from joblib import delayed

from dolor_tools.data.workers import run_jobs, workers


def test_ctrl_c_is_for_the_command_and_never_reaches_its_workers():
    def blocked():
        return os.getpid(), signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, ())

    with workers(2):
        answers = dict(run_jobs((delayed(blocked)() for _ in range(4)), 4, "asking"))
    assert os.getpid() not in answers
    assert all(answers.values())
    assert blocked() == (os.getpid(), False)
