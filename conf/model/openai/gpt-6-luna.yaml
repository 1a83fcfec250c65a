# GPT-6 Luna through OpenRouter.
_target_: evalkit.models.OpenRouter
name: openai/gpt-6-luna
temperature: null
