# A Python function from the prompt to the reply; set model.function=module.name.
_target_: evalkit.models.FunctionModel
name: function
function: ???
