# Claude Haiku 5.5 through OpenRouter.
_target_: evalkit.models.OpenRouter
name: anthropic/claude-haiku-5.5
temperature: null
