# Gemini 2.5 Pro through OpenRouter. Google has retired it; see google/gemini-4-argon.
_target_: evalkit.models.OpenRouter
name: google/gemini-2.5-pro
max_tokens: 16000 # reasoning counts against it
