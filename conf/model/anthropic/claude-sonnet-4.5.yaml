# Claude Sonnet 4.5 through OpenRouter. Anthropic has retired it; see anthropic/claude-sonnet-5.6.
_target_: evalkit.models.OpenRouter
name: anthropic/claude-sonnet-4.5
