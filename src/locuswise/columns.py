"""The columns of every table that locuswise writes, in order."""

# The first eight are GWAS-SSF's.
SCAN = (
    "chromosome",
    "base_pair_location",
    "effect_allele",
    "other_allele",
    "beta",
    "standard_error",
    "effect_allele_frequency",
    "p_value",
    "variant",
    "neg_log_10_p_value",
    "n",
    "note",
)
GROUPS = ("trait", "group", "chromosome", "start", "end", "size", "p_value", "lead_variant", "genes", "r_squared")
GROUP_MEMBERS = ("trait", "group", "variant", "index")
COEFFICIENTS = ("trait", "variable", "estimate", "standard_error", "ci_low", "ci_high", "p_value", "p_adjusted")
STABILITY = ("trait", "variable", "selection_frequency", "selected")
