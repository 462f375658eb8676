"""How long computations report, pause and stop."""


class Progress:
    """Planners call `tick` every few milliseconds of work.

    This one only remembers the stage. A subclass may block in `tick` to pause the work, or raise
    `PlanError("cancelled", ...)` to end it. It must not influence the result.
    """

    def __init__(self) -> None:
        self.stage = ""
        self.share = 0.0

    def enter(self, stage: str, share: float) -> None:
        """Begin a stage, named for the user, with roughly this share of the work done."""
        self.stage, self.share = stage, max(self.share, share)
        self.tick()

    def tick(self) -> None:
        """Mark a point at which the work may pause or stop."""
