# Claude Sonnet 5.6 through OpenRouter: the default. model.name=SLUG reaches any other model there.
_target_: evalkit.models.OpenRouter
name: anthropic/claude-sonnet-5.6
