# Claude Opus 4.7 through OpenRouter.
_target_: evalkit.models.OpenRouter
name: anthropic/claude-opus-4.7
temperature: null
