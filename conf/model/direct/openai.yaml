# A model at OpenAI, with OPENAI_API_KEY; set model.name.
_target_: evalkit.models.OpenAI
name: ???
