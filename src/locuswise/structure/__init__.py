"""Population structure: kinship, principal components, their leave-out versions, and the choice of a correction."""

from locuswise.structure.adjustment import Adjustment, Transform, adjust
from locuswise.structure.components import Components, pca
from locuswise.structure.genome import Block
from locuswise.structure.population import Scale, Structure

__all__ = ["Adjustment", "Block", "Components", "Scale", "Structure", "Transform", "adjust", "pca"]
