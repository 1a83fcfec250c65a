# A Python function; set system.function=module.name.
_target_: evalkit.systems.Function
function: ???
