# Gemini at Google, with GEMINI_API_KEY; set model.name.
_target_: evalkit.models.Gemini
name: ???
