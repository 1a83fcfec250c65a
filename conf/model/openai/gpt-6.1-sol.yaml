# GPT-6.1 Sol through OpenRouter.
_target_: evalkit.models.OpenRouter
name: openai/gpt-6.1-sol
temperature: null
