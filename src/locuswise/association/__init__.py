"""One variant at a time, corrected for population structure."""

from locuswise.association.scores import Scores, scores

__all__ = ["Scores", "scores"]
