# A deployment on Azure OpenAI, with AZURE_OPENAI_API_KEY and AZURE_OPENAI_ENDPOINT; set model.name to the deployment's.
_target_: evalkit.models.Azure
name: ???
