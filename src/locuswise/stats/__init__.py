"""What several methods share: residualising, null fits, tail probabilities and multiplicity."""
