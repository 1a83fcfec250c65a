# Gemini 3.8 Flash through OpenRouter.
_target_: evalkit.models.OpenRouter
name: google/gemini-3.8-flash
