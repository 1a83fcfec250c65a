# Any OpenAI-compatible server; set model.base_url, model.name and, for a key, model.api_key_env.
_target_: evalkit.models.OpenAICompatible
name: ???
base_url: ???
