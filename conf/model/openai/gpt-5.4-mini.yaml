# GPT-5.4 mini through OpenRouter: the cheap default.
_target_: evalkit.models.OpenRouter
name: openai/gpt-5.4-mini
temperature: null
