"""What nurses have entered of the patient in a bed, and what that leaves them to do."""

from dolor_ward.rows import Alert, Entry


class Chart:
    """It goes by the order of entry and not by time, which may have been set back."""

    def __init__(self, reassess_after_s: float) -> None:
        self.entries: dict[str, Entry] = {}
        self.last_score: Entry | None = None  # of pain, so not of sedation
        self.to_reassess: Entry | None = None
        self.last_answered: Alert | None = None  # a pain alarm, open or cleared
        self._verdicts: dict[str | None, str] = {}
        self._reassess_after_s = reassess_after_s

    @property
    def to_assess(self) -> Alert | None:
        """The answered alarm that has had no score, and was not marked false."""
        alarm, score = self.last_answered, self.last_score
        if alarm is None or self._verdicts.get(alarm.id) == "false":
            return None
        return None if score and score.time > alarm.raised else alarm

    @property
    def reassess_at(self) -> float | None:
        return self.to_reassess.time + self._reassess_after_s if self.to_reassess else None

    def add(self, *entries: Entry) -> None:
        """Take new entries, or ones that have been struck out."""
        self.entries |= {entry.key: entry for entry in entries}
        self._review()

    def note_answer(self, alarm: Alert) -> None:
        if alarm.kind == "pain" and alarm.answered is not None:
            last = self.last_answered
            if last is None or last.id == alarm.id or alarm.raised >= last.raised:
                self.last_answered = alarm

    def _review(self) -> None:
        self.last_score, due, self._verdicts = None, None, {}
        for entry in (entry for entry in self.entries.values() if entry.struck is None):
            if entry.kind == "treatment":
                due = entry
            elif entry.alert:
                self._verdicts[entry.alert] = entry.kind
            elif entry.trigger is not None:
                self.last_score = entry
                # A score before half the wait is over does not show whether a treatment worked.
                waited_s = entry.time - due.time if due and due.kind == "treatment" else -1
                if not 0 <= waited_s < self._reassess_after_s / 2:
                    due = entry if entry.reaches_trigger else None
        self.to_reassess = due
