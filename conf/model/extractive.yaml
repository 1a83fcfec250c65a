# No language model, key or network: picks the best-matching span of its context, or abstains.
_target_: evalkit.models.Extractive
