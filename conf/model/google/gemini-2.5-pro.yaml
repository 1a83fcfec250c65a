# Gemini 2.5 Pro through OpenRouter.
_target_: evalkit.models.OpenRouter
name: google/gemini-2.5-pro
max_tokens: 16000 # reasoning counts against it
