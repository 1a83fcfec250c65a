# GPT-5 through OpenRouter.
_target_: evalkit.models.OpenRouter
name: openai/gpt-5
temperature: null
max_tokens: 16000 # reasoning counts against it
