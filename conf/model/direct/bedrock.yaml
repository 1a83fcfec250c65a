# A model on Amazon Bedrock, with AWS_REGION and AWS_BEARER_TOKEN_BEDROCK or an access key; set model.name.
_target_: evalkit.models.Bedrock
name: ???
