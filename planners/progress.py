"""How long computations report, pause and stop."""


class Progress:
    """The object through which a long computation reports its stage, and can be paused or stopped.

    Planners call `tick` every few milliseconds of work. This base class only remembers `stage`, a text for the user,
    and `share`, the part of the work that is done. A subclass may block in `tick` to pause the work, or raise an
    exception to end it. It must not influence the result.
    """

    def __init__(self) -> None:
        self.stage = ""
        self.share = 0.0
        self._part = "", 0.0, 1.0

    def begin_part(self, title: str, start: float, width: float) -> None:
        """Map the stages that follow onto one part of the whole job, such as one step of a shot.

        The part covers the shares from `start` to `start + width`, and its title is put before each stage's name.
        """
        self._part = f"{title}: ", start, width

    def enter(self, stage: str, share: float) -> None:
        """Begin a stage, named for the user, with roughly this share of the work done."""
        title, start, width = self._part
        self.stage = title + stage
        self.share = max(self.share, start + width * share)
        self.tick()

    def tick(self) -> None:
        """Mark a point at which the work may pause or stop."""
