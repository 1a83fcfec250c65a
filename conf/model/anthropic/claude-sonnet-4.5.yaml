# Claude Sonnet 4.5 through OpenRouter; model.name=SLUG reaches any other model there.
_target_: evalkit.models.OpenRouter
name: anthropic/claude-sonnet-4.5
