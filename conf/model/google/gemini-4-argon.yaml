# Gemini 4 Argon through OpenRouter.
_target_: evalkit.models.OpenRouter
name: google/gemini-4-argon
