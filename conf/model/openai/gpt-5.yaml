# GPT-5 through OpenRouter. OpenAI has retired it; see openai/gpt-6.1-sol.
_target_: evalkit.models.OpenRouter
name: openai/gpt-5
temperature: null
max_tokens: 16000 # reasoning counts against it
