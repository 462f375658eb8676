"""How long computations report, pause and stop."""


class Progress:
    """Planners call `tick` every few milliseconds of work.

    This one only remembers the stage. A subclass may block in `tick` to pause the work, or raise
    an exception to end it. It must not influence the result.
    """

    def __init__(self) -> None:
        self.stage = ""
        self.share = 0.0
        self._part = "", 0.0, 1.0

    def begin_part(self, title: str, start: float, width: float) -> None:
        """Have the stages that follow fill just a part of the whole, such as one step of a shot."""
        self._part = f"{title}: ", start, width

    def enter(self, stage: str, share: float) -> None:
        """Begin a stage, named for the user, with roughly this share of the work done."""
        title, start, width = self._part
        self.stage, self.share = title + stage, max(self.share, start + width * share)
        self.tick()

    def tick(self) -> None:
        """Mark a point at which the work may pause or stop."""
