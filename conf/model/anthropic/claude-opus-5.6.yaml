# Claude Opus 5.6 through OpenRouter.
_target_: evalkit.models.OpenRouter
name: anthropic/claude-opus-5.6
temperature: null
