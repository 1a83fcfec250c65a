"""From overrides and YAML files to validated experiments. Nothing outside this package imports Hydra."""
