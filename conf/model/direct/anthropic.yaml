# Claude at Anthropic, with ANTHROPIC_API_KEY; set model.name.
_target_: evalkit.models.Anthropic
name: ???
